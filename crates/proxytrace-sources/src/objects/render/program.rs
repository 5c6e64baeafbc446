//! Runs the user's own helm or kustomize on a local folder. These are the only programs that an audit runs.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, ErrorKind, Read, Seek},
    path::{Component, Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use flate2::read::MultiGzDecoder;
use proxytrace_core::text::shell_word;

use super::package::{DEFAULT_RELEASE, Drafts, Package, SourceFile, Tool};

const TIME_LIMIT: Duration = Duration::from_mins(1);
const MAX_OUTPUT_BYTES: u64 = 128 << 20;
/// No dial to this can succeed, so whatever else tries to download fails at once.
const NO_WAY_OUT: &str = "http://127.0.0.1:0";
const MISSING_DEPENDENCY: &str = "but missing in charts/ directory";

/// What a tool has printed.
pub struct Output {
    pub text: String,
    /// The command's first words, such as `helm template`.
    pub command: &'static str,
}

enum Failure {
    NotInstalled,
    /// With what it wrote to stderr, which may quote any file.
    Failed(String),
    Other(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(error.to_string())
    }
}

/// Renders the package as if its files had the drafts' texts. The error says why not, and what to run.
pub fn render(package: &Package, drafts: &Drafts) -> Result<Output, String> {
    let by_hand = format!("run `{} | proxytrace audit -f -`", package.command());
    render_copy(package, drafts).map_err(|failure| match failure {
        Failure::NotInstalled if package.tool == Tool::Helm => format!("helm is not installed: where it is, {by_hand}"),
        Failure::NotInstalled => format!("neither kustomize nor kubectl is installed: where one is, {by_hand}"),
        Failure::Failed(message) if message.contains(MISSING_DEPENDENCY) => {
            format!(
                "it lacks a chart that it depends on, and proxytrace downloads nothing: run `helm dependency build {}`",
                shell_word(&package.name)
            )
        }
        Failure::Failed(message) => {
            let place = place_in(&message, package).map(|place| format!(" at {place}")).unwrap_or_default();
            let may_need_values = package.tool == Tool::Helm && package.values.is_empty();
            let values = if may_need_values { "; if it needs values, give --values" } else { "" };
            format!("it does not render{place}: `{}` says why{values}", package.command())
        }
        Failure::Other(reason) => format!("it was not rendered, because {reason}: {by_hand}"),
    })
}

/// Where there are drafts, the tool gets a private copy of the files.
fn render_copy(package: &Package, drafts: &Drafts) -> Result<Output, Failure> {
    if !package.sources().any(|file| drafts.contains_key(&file.real)) {
        return run_tool(package, Path::to_owned);
    }
    let copy = tempfile::tempdir()?;
    let in_copy = |path: &Path| {
        let mut inside = copy.path().to_owned();
        inside.extend(path.components().filter(|component| matches!(component, Component::Normal(_))));
        inside
    };
    for file in package.sources() {
        let path = in_copy(&file.path);
        fs::create_dir_all(path.parent().unwrap_or(copy.path()))?;
        match drafts.get(&file.real) {
            Some(text) => fs::write(path, text)?,
            None => fs::write(path, fs::read(&file.real)?)?,
        }
    }
    run_tool(package, in_copy)
}

fn run_tool(package: &Package, locate: impl Fn(&Path) -> PathBuf) -> Result<Output, Failure> {
    let folder = locate(&package.root).into_os_string();
    if package.tool == Tool::Kustomize {
        return match run("kustomize build", std::slice::from_ref(&folder)) {
            Err(Failure::NotInstalled) => run("kubectl kustomize", &[folder]),
            result => result,
        };
    }
    let mut arguments: Vec<OsString> = Vec::new();
    for file in &package.values {
        // Helm splits this flag's value at commas, as it would a line of CSV.
        let path = locate(&file.path).to_string_lossy().replace('"', "\"\"");
        arguments.push(format!("--values=\"{path}\"").into());
    }
    if package.files.iter().any(has_remote_schema) {
        arguments.push("--skip-schema-validation".into());
    }
    arguments.extend(["--".into(), package.release.as_deref().unwrap_or(DEFAULT_RELEASE).into(), folder]);
    run("helm template", &arguments)
}

/// Whether Helm would fetch a part of a schema for this file of a chart, which may be a packed chart.
fn has_remote_schema(file: &SourceFile) -> bool {
    let mut bytes = Vec::new();
    if file.name.ends_with("values.schema.json") {
        bytes = fs::read(&file.real).unwrap_or_default();
    } else if file.name.ends_with(".tgz") {
        let _ = File::open(&file.real)
            .map(|packed| MultiGzDecoder::new(packed).take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes));
    }
    let text = String::from_utf8_lossy(&bytes);
    text.split("\"$ref\"")
        .skip(1)
        .any(|rest| rest.trim_start_matches([' ', '\t', '\r', '\n', ':', '"']).to_ascii_lowercase().starts_with("http"))
}

fn run(command: &'static str, arguments: &[OsString]) -> Result<Output, Failure> {
    let (program, subcommand) = command.split_once(' ').unwrap_or((command, ""));
    let (mut output, mut errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut launch = Command::new(program);
    launch.arg(subcommand).args(arguments).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(errors.try_clone()?);
    launch.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, NO_WAY_OUT))).env("GIT_ALLOW_PROTOCOL", "");
    let mut child = match launch.env_remove("NO_PROXY").env_remove("no_proxy").spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Err(Failure::NotInstalled),
        child => child?,
    };
    let began = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if began.elapsed() > TIME_LIMIT || output.metadata()?.len() > MAX_OUTPUT_BYTES {
            child.kill()?;
            child.wait()?;
            return Err(Failure::Other(format!(
                "{program} went past the limit of a minute and {} MiB",
                MAX_OUTPUT_BYTES >> 20
            )));
        }
        std::thread::sleep(Duration::from_millis(2));
    };
    if !status.success() {
        return Err(Failure::Failed(text_of(&mut errors)?));
    }
    Ok(Output { text: text_of(&mut output)?, command })
}

fn text_of(file: &mut File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The file of the package that a tool's error names, with the line if it gives one. Nothing else of it is shown.
fn place_in(message: &str, package: &Package) -> Option<String> {
    let mentioned = package.sources().filter_map(|file| {
        let inside = file.path.strip_prefix(&package.root).unwrap_or(file.path.file_name()?.as_ref()).to_str()?;
        Some((message.find(inside)?, inside.len(), file))
    });
    let (start, length, file) = mentioned.min_by_key(|(start, ..)| *start)?;
    let rest = &message[start + length..];
    // A line that Helm gives in words is one of its output, unless the file is no template.
    let in_words = rest.split_once("line ").filter(|_| !file.name.contains("templates/")).map(|(_, number)| number);
    let digits = rest
        .strip_prefix(':')
        .filter(|after| after.starts_with(|c: char| c.is_ascii_digit()))
        .or(in_words)
        .unwrap_or_default();
    let line: String = digits.chars().take_while(char::is_ascii_digit).collect();
    Some(if line.is_empty() { file.name.clone() } else { format!("{}:{line}", file.name) })
}
