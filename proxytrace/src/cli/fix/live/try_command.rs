//! `fix --try`: runs a command with the variables that the plan would give it. It writes nothing.

use std::{env, io::ErrorKind, os::unix::process::CommandExt, process::Command};

use anyhow::{Context, Result, bail};
use proxytrace_core::{
    proxy::{ProxyUrl, Purpose, Variable, login::split_login},
    text::{file_name, list, printable},
};
use proxytrace_judge::{
    diagnose::Severity,
    model::Model,
    repair::planned_variables::{self, NothingToTry, PlannedVariables},
};
use proxytrace_linux::node::process;
use proxytrace_sources::node::Survey;

use crate::{
    apply::{self, Rights},
    cli::{
        args::Fix,
        fix::{plan, proxy::NewProxy},
        output::{Stream, print_diagnostic},
    },
};

/// A shell's statuses for a command that never ran.
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

pub fn run(args: &Fix, survey: &mut Survey, audit: Model) -> Result<u8> {
    let (program, arguments) = args.command.split_first().context("--try needs a COMMAND after `--`")?;
    let name = file_name(&program.to_string_lossy()).to_owned();
    let proxy = args.proxy.as_deref().map(|url| NewProxy::new(url, args)).transpose()?;
    let typed = proxy.as_ref().and_then(|proxy| Some((proxy.url.to_string(), proxy.login.clone()?)));
    let plan = match proxy {
        Some(proxy) => plan::for_proxy(args, survey, Rights::Limited, audit, proxy)?,
        None => plan::from_args(args, survey, Rights::Limited, audit)?,
    };
    let mut planned = match planned_variables::for_command(&plan.repairs, &name) {
        Ok(planned) => planned,
        Err(NothingToTry::NoVariableChanges) => bail!(
            "the plan changes no proxy variable, so there is nothing to try\nhelp: run `proxytrace fix` without --try to see what it does"
        ),
        Err(NothingToTry::SeveralPrograms(names)) => bail!(
            "the plan changes the variables of {}, and COMMAND is none of them\nhelp: run one of those, or give the trace of `proxytrace -w TRACE -- COMMAND`",
            list(names, 4)
        ),
    };

    if planned.has_new_proxy
        && let Some((tool, path)) = apply::stored_login(&survey.root)
    {
        bail!(
            "{path} has a login in keys of its own, which {} would send to the new proxy\nhelp: take it out of that file, or change it to the new proxy's and set the variables yourself",
            tool.name()
        );
    }

    let mut command = Command::new(program);
    command.args(arguments).env_remove(proxytrace_core::proxy::login::PASSWORD_VARIABLE);
    let own = process::environment(std::process::id()).variables;
    for variable in own.iter().filter(|variable| variable.purpose() != Purpose::ApiServer) {
        command.env_remove(variable.name());
    }
    for (name, value) in &mut planned.values {
        *value = with_login(name, value, typed.as_ref())?;
    }
    command.envs(&planned.values);
    announce(&name, &planned)?;
    let error = command.exec();
    // Only the program is named, because its arguments may be secret.
    print_diagnostic(Severity::Error, &format!("cannot run {name}: {error}\nhelp: give its full path"));
    Ok(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE })
}

/// Puts in the login that was typed for this proxy, or that the caller's own variables have for it.
fn with_login(name: &str, value: &str, typed: Option<&(String, String)>) -> Result<String> {
    // A login's files get no password, so there the plan leaves it to the user to add the typed one.
    let needs_login = |url: &ProxyUrl| url.has_credentials || typed.is_some_and(|(proxy, _)| *proxy == url.to_string());
    let Some(url) = Variable::new(name, value).and_then(|variable| variable.url()).filter(needs_login) else {
        return Ok(value.to_owned());
    };
    let of_caller = |(name, value): (String, String)| {
        let own = Variable::new(&name, &value)?.url().filter(|own| own.target == url.target && own.flaws.is_empty())?;
        let (login, _) = split_login(value.split_once("://").map_or(&*value, |(_, rest)| rest));
        Some((own.to_string(), login?.to_owned()))
    };
    let variables = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut logins = typed.cloned().into_iter().chain(variables.filter_map(of_caller));
    let Some((_, login)) = logins.find(|(proxy, _)| *proxy == url.to_string()) else {
        bail!(
            "the planned {name} has a login for {url}, and --try reads no password from a file\nhelp: export {name} with that login, or give `--proxy http://USER@{url}`"
        );
    };
    let tidy = ProxyUrl { has_credentials: true, ..url }.corrected(None).unwrap_or_default();
    Ok(tidy.replacen("USER:PASSWORD", &login, 1))
}

fn announce(name: &str, planned: &PlannedVariables) -> Result<()> {
    let whose = planned.program.as_deref().unwrap_or("a login");
    let mut text = printable(&format!(
        "proxytrace: running {name} with the variables that {whose} would have; nothing is written"
    ))
    .into_owned()
        + "\n";
    // A `Variable` masks the login.
    for variable in planned.values.iter().filter_map(|(name, value)| Variable::new(name, value)) {
        text += &format!("  {}={}\n", variable.name(), printable(variable.value()));
    }
    Stream::Stderr.deliver(&text)?;
    Ok(())
}
