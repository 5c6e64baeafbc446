//! `proxytrace check`.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use super::{args::Check, output::Stream, shell};
use crate::{
    collect::{Spills, describe_running},
    diagnose::{Severity, variables_of},
    dialect::{DIALECTS, Dialect},
    event::Event,
    model::Model,
    node::{Root, Survey, process::Running},
    proxy::{Variables, login},
    report::{Layout, text::BOLD},
    settings::systemd,
    target::Url,
    text::{list, printable},
};

pub fn run(args: &Check) -> Result<u8> {
    // The URL is not echoed: it may hold a password.
    let url: Url = args.url.parse().map_err(|problem| anyhow!("cannot read the URL\nhelp: {problem}"))?;
    ensure!(
        !args.client.iter().any(|name| name.starts_with("ruby")),
        "Ruby's route depends on what the name resolves to, and proxytrace asks no resolver\nhelp: watch it instead, with `sudo proxytrace --all -- COMMAND`"
    );
    let named = |name: &String| {
        let known = || list(DIALECTS.map(|dialect| dialect.names[0]), DIALECTS.len());
        Dialect::named(name)
            .map(|dialect| {
                (
                    dialect.names.iter().find(|own| *own == name && own.contains('-')).unwrap_or(&dialect.names[0]),
                    dialect,
                )
            })
            .with_context(|| format!("no client is called {name}\nhelp: the clients are {}", known()))
    };
    let mut clients = args.client.iter().map(named).collect::<Result<Vec<_>>>()?;
    if clients.is_empty() {
        clients = DIALECTS.iter().map(|dialect| (&dialect.names[0], *dialect)).collect();
    }
    let (mut variables, whose) = environment(args)?;
    mask_spills(&mut variables);
    let rows = clients.into_iter().map(|(name, dialect)| {
        (*name, dialect.decide(&variables, &url).route().name(), dialect.explain(&variables, &url))
    });
    let text = if args.format == "json" {
        let clients: Vec<_> =
            rows.map(|(client, route, reason)| json!({"client": client, "route": route, "reason": reason})).collect();
        format!(
            "{:#}\n",
            json!({"url": url.to_string(), "environment": whose, "variables": variables, "clients": clients})
        )
    } else {
        let layout = Layout::for_terminal(false);
        let whose = layout.paragraph("  ", "  ", &format!("with the variables of {whose}"));
        format!("{}\n{whose}\n{}", printable(&url.to_string()), table(rows.collect(), layout))
    };
    Stream::Stdout.deliver(&text).map(|()| 0)
}

/// Only the node's files can tell that a value ends in a piece of a password.
fn mask_spills(variables: &mut Variables) {
    if !variables.iter().any(|variable| login::may_be_cut(variable.value())) {
        return;
    }
    let mut spills = Spills::default();
    for settings in Survey::new().into_iter().flat_map(|survey| survey.read().settings) {
        spills.learn(&settings);
    }
    spills.mask_variables(variables);
}

/// Each client, its route and the reason, which wraps within its column.
fn table(rows: Vec<(&str, &str, String)>, layout: Layout) -> String {
    let width = rows.iter().map(|(client, ..)| client.len()).max().unwrap_or(0).max("client".len());
    let mut text = format!("{BOLD}{:width$}  route   why{BOLD:#}\n", "client");
    for (client, route, reason) in rows {
        let first = format!("{client:width$}  {route:6}  ");
        text += &layout.paragraph(&first, &" ".repeat(first.len()), &reason);
    }
    text
}

/// The variables, and whose they are.
fn environment(args: &Check) -> Result<(Variables, String)> {
    if let Some(pid) = args.pid {
        return of_process(pid);
    }
    if let Some(name) = &args.unit {
        let name = if name.ends_with(".service") { name.clone() } else { format!("{name}.service") };
        let unit = systemd::read(&Root::of_node()?, &name, None);
        for problem in &unit.settings.problems {
            super::output::complain(Severity::Warning, &format!("{} was not used: {}", problem.path, problem.reason));
        }
        ensure!(unit.exists, "no file of the unit {name} was found\nhelp: `systemctl list-unit-files` has the names");
        return Ok((unit.settings.variables(), format!("{name}, as its files set them")));
    }
    Ok(match shell::is_under_sudo().then(shell::dropped).flatten() {
        Some(variables) => (variables, "your shell, before sudo dropped them".to_owned()),
        None => (shell::own(), "this shell".to_owned()),
    })
}

fn of_process(pid: u32) -> Result<(Variables, String)> {
    let running =
        Running::read(pid).with_context(|| format!("no process has the PID {pid}\nhelp: find it with pgrep"))?;
    let mut survey = Survey::new()?;
    let process = describe_running(&running, &survey.root);
    ensure!(
        process.environment.is_whole(),
        "the environment of PID {pid} cannot be read whole\nhelp: use sudo, or --unit to read its files"
    );
    survey.notice_unit(process.unit.as_deref(), None);
    let reading = survey.read();
    let model: Model = reading.settings.into_iter().map(Event::Settings).chain([Event::Node(reading.node)]).collect();
    Ok((variables_of(&model, &process), format!("{} (pid {pid})", process.name)))
}
