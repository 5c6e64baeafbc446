//! `proxytrace doctor`.

use std::path::Path;

use anyhow::Result;
use proxytrace_core::text::printable;
use proxytrace_judge::{diagnose::Severity, report::text::colour};
use proxytrace_linux::{
    capture::{
        Capture, cgroup_id,
        features::{self, KernelFeature},
    },
    node::{cgroup::Scope, process},
};

use super::requirements;
use crate::cli::output::Stream;

const NAME_WIDTH: usize = 11;

#[derive(Clone, Copy, PartialEq)]
enum CheckState {
    Met,
    /// An optional feature is missing, and tracing works without it.
    OptionalMissing,
    Failed,
}

/// One line of the output.
struct CheckResult {
    name: &'static str,
    state: CheckState,
    text: String,
}

pub fn run(cgroup: Option<&Path>, verbosity: u8) -> Result<u8> {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let mut checks = vec![CheckResult::of("kernel", Ok(release))];
    checks.extend(requirements::ALL.iter().map(|requirement| CheckResult::of(requirement.name, (requirement.check)())));
    let meets_requirements = !has_failed(&checks);
    if meets_requirements {
        checks.extend(features::all().into_iter().map(CheckResult::from));
    }
    match Scope::find(cgroup) {
        Ok(scope) => {
            checks.push(CheckResult::of("cgroup2", Ok(describe_scope(&scope))));
            if meets_requirements {
                checks.extend(optional_privileges(&scope).map(CheckResult::from));
            }
            if !has_failed(&checks) {
                checks.push(CheckResult::of("capture", try_capture(&scope, verbosity)));
            }
        }
        Err(error) => checks.push(CheckResult::of("cgroup2", Err(error))),
    }

    let verdict = if !meets_requirements {
        "proxytrace cannot trace here; the kernel's features are checked once the above is mended\n"
    } else if has_failed(&checks) {
        "proxytrace cannot trace here\nhelp: `proxytrace audit` needs no eBPF\n"
    } else {
        "proxytrace can trace here\n"
    };
    Stream::Stdout.deliver(&(checks.iter().map(CheckResult::render).collect::<String>() + verdict))?;
    Ok(if has_failed(&checks) { proxytrace_judge::exit_status::FAILED_TO_RUN } else { 0 })
}

fn has_failed(checks: &[CheckResult]) -> bool {
    checks.iter().any(|check| check.state == CheckState::Failed)
}

impl CheckResult {
    fn of(name: &'static str, result: Result<String>) -> Self {
        match result {
            Ok(text) => Self { name, state: CheckState::Met, text },
            Err(error) => Self { name, state: CheckState::Failed, text: format!("{error:#}") },
        }
    }

    fn render(&self) -> String {
        let (severity, word) = match self.state {
            CheckState::Met => (Severity::Note, "ok"),
            CheckState::OptionalMissing => (Severity::Warning, "warn"),
            CheckState::Failed => (Severity::Error, "fail"),
        };
        let style = colour(severity);
        let indent = format!("\n{:1$}", "", NAME_WIDTH + 8);
        let text = self.text.lines().map(printable).collect::<Vec<_>>().join(&indent);
        format!("{style}{word:4}{style:#}  {:NAME_WIDTH$}  {text}\n", self.name)
    }
}

impl From<KernelFeature> for CheckResult {
    fn from(KernelFeature { name, what, is_met, loss }: KernelFeature) -> Self {
        let (state, text) = match (is_met, loss) {
            (true, None) => (CheckState::Met, what),
            (true, Some(loss)) => (CheckState::Met, format!("{what}\noptional: without it, {loss}")),
            (false, Some(loss)) => (CheckState::OptionalMissing, format!("missing: {what}\noptional: {loss}")),
            (false, None) => (CheckState::Failed, format!("missing: {what}")),
        };
        Self { name, state, text }
    }
}

fn describe_scope(scope: &Scope) -> String {
    let path = scope.path.display();
    match (&scope.unified, &scope.legacy) {
        (None, Some(_)) if scope.is_legacy => format!("opened without a mount; the version 1 cgroup {path} is watched"),
        _ if scope.is_legacy => format!("its root; the version 1 cgroup {path} is watched"),
        (_, Some(legacy)) => format!("{path}; pods are also named from {}", legacy.mount.display()),
        (_, None) => path.to_string(),
    }
}

fn optional_privileges(scope: &Scope) -> [KernelFeature; 2] {
    [
        KernelFeature {
            name: "handles",
            what: "finds a cgroup by its id, with CAP_DAC_READ_SEARCH".to_owned(),
            is_met: cgroup_id::is_usable(&scope.path),
            loss: Some("a short-lived pod may go unnamed"),
        },
        KernelFeature {
            name: "variables",
            what: "reads other processes, with CAP_SYS_PTRACE".to_owned(),
            is_met: process::namespace(1, "net").is_some(),
            loss: Some("running daemons get no prediction"),
        },
    ]
}

fn try_capture(scope: &Scope, verbosity: u8) -> Result<String> {
    let mut capture = Capture::start(&scope.target(), verbosity, |line| _ = Stream::Stderr.write(line))?;
    let self_test = if capture.self_test(|_, _| {})?.is_some() { ", and saw a test connection" } else { "" };
    Ok(format!("the programs load{self_test}"))
}
