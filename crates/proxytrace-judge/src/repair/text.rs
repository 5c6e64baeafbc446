//! What `fix` says beside its diff.

use jiff::Timestamp;
use proxytrace_core::{
    event::Authority,
    text::{distinct, list},
};

use super::{
    obstacle::{Exposure, Obstacle, TrustObstacle, WriteObstacle},
    plan::{Repair, RepairNote},
};
use crate::{
    analysis::plan::Step,
    diagnose::{Detail, Severity, Steps, fix},
    report::{
        layout::{BOLD, FIX, GUTTER, Layout, colour},
        steps,
    },
};

/// What the diff is for, what must be known of it, and then each thing that is left to the user.
pub fn render(repairs: &[Repair], layout: Layout) -> String {
    let (automatic, manual): (Vec<&Repair>, Vec<&Repair>) = repairs.iter().partition(|repair| repair.is_automatic());
    let mut text = String::new();
    for title in distinct(automatic.iter().map(|repair| &repair.title)) {
        text += &layout.paragraph(&format!("{FIX}fix{FIX:#}: "), "     ", title);
    }
    for note in distinct(automatic.iter().flat_map(|repair| notes(repair))) {
        text += &labelled(note.kind, &note.text, layout);
    }
    for repair in automatic {
        if repair.instructions.replay.is_some_and(|replay| replay.repaired == 0) {
            text += &labelled("unknown", &format!("this fix could not be replayed: {}", repair.title), layout);
        }
    }
    text.extend(distinct(manual.iter().map(|repair| left_to_user(repair, layout))));
    text
}

/// Which authorities the plan is for, so that the user can compare them with what the network's operator says.
pub fn authorities(authorities: &[Authority], layout: Layout) -> String {
    let mut text = String::new();
    for authority in authorities {
        text += &layout.paragraph(&format!("{BOLD}authority{BOLD:#}: "), "     ", &authority.subject);
        text += &labelled("SHA-256", &authority.fingerprint, layout);
        let expires = Timestamp::from_millisecond(authority.expires).unwrap_or_default();
        text += &labelled("expires", &expires.to_string(), layout);
    }
    text
}

/// The commands that make systemd read its files again, and then restart these units.
pub fn restart_commands(units: &[String]) -> Vec<String> {
    let restarts = units.iter().map(|unit| Step::Restart { unit, root: None });
    [Step::Reload { root: None }].into_iter().chain(restarts).map(|step| fix::command(&step, &[]).text).collect()
}

fn labelled(label: &str, text: &str, layout: Layout) -> String {
    layout.paragraph(&format!("   {GUTTER}={GUTTER:#} {BOLD}{label}{BOLD:#}: "), "     ", text)
}

fn left_to_user(repair: &Repair, layout: Layout) -> String {
    let style = colour(Severity::Warning);
    let label = if repair.is_remark() { "left alone" } else { "left to you" };
    let mut text = layout.paragraph(&format!("\n{style}{label}{style:#}: "), "     ", &repair.title);
    if let Some(obstacle) = &repair.obstacle {
        text += &labelled("why", &describe_obstacle(obstacle), layout);
    }
    let instructions = Steps { notes: notes(repair), ..repair.instructions.clone() };
    text + &steps::render(&instructions, "by hand", layout)
}

/// The notes of the analysis, and then those of drafting.
fn notes(repair: &Repair) -> Vec<Detail> {
    let of_drafting = repair.notes.iter().map(|note| match note {
        RepairNote::UnconfirmedProxy(host) => Detail::new(
            "unconfirmed",
            format!("only the trace names the proxy {host}: check that it is your network's"),
        ),
        RepairNote::PrivateAptFile(path) => {
            Detail::new("note", format!("for other users than root, apt warns that it cannot read {path}"))
        }
    });
    repair.instructions.notes.iter().cloned().chain(of_drafting).collect()
}

fn describe_obstacle(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::Withheld(withheld) => fix::withheld(*withheld),
        Obstacle::NoValueHelps(Some(advice)) => format!("a change to a proxy variable would not help: {advice}"),
        Obstacle::NoValueHelps(None) => "a change to a proxy variable would not help".to_owned(),
        Obstacle::Garbled { subject, garble } => fix::garbled(subject, *garble),
        Obstacle::NestedNode => "it belongs to a node inside this machine: run proxytrace in there".to_owned(),
        Obstacle::ScopedProxy => "its proxy is for one host, and may be a tunnel to just that".to_owned(),
        Obstacle::OtherProxy(other) => {
            format!("{other} is not the node's proxy: --from names each proxy that is to move")
        }
        Obstacle::NoProxyInValue => "its value names no proxy".to_owned(),
        Obstacle::NotASetting => "that line sets no proxy by itself: if it is still used, change it by hand".to_owned(),
        Obstacle::UnusableProxy { client, url } => {
            format!("{} reads this line, and cannot use {url}", client.describe())
        }
        Obstacle::OldLogin { path, tool } => format!(
            "{path} has a login in keys of its own, which {} would send to the new proxy: change those with it",
            tool.name()
        ),
        Obstacle::UnreadLoginFile { problem, tool } => format!(
            "{} may send a login of its own to the new proxy, because {} could not be read: {}",
            tool.name(),
            problem.path,
            problem.reason
        ),
        Obstacle::NotSearched(reason) => format!("it could not be read: {reason}"),
        Obstacle::PasswordExposed(exposure) => {
            format!("the password is not written, because {}", describe_exposure(exposure))
        }
        Obstacle::Unwritable { path, reason } => format!("{path} {}", describe_write_obstacle(reason)),
        Obstacle::Trust(obstacle) => describe_trust_obstacle(obstacle),
    }
}

pub fn describe_trust_obstacle(obstacle: &TrustObstacle) -> String {
    match obstacle {
        TrustObstacle::NoAuthority => {
            "if the network inspects TLS, get its authority from its operator, and give that to `--ca FILE`".to_owned()
        }
        TrustObstacle::NotReplayed => {
            "a trace cannot show that this authority signed what was refused: run the program again to check".to_owned()
        }
        TrustObstacle::Managed { name, how } => format!("{name} owns the node's files: add the authority {how}"),
        TrustObstacle::NoSystemStore => "this system keeps its authorities in no way that proxytrace knows".to_owned(),
        TrustObstacle::NoCommand(name) => {
            format!("{name}, which makes the system's store, is not installed: install the package ca-certificates")
        }
        TrustObstacle::DamagedAnchors { paths, command } => format!(
            "`{command}` would copy into the system's bundle what is no whole PEM certificate, from {}: replace each such file, or move it out of its folder, and run this again",
            list(paths, 8)
        ),
        TrustObstacle::DormantAnchors { anchors, command } => format!(
            "`{command}` would also make the system trust {}: move each such file out of its folder or, to trust it, run that command yourself; then run this again",
            list(anchors.iter().map(|(path, subject)| format!("{subject} from {path}")), 8)
        ),
        TrustObstacle::SameName { subject, path } => format!(
            "{path} has another authority with the name {subject}, and no Subject Key Identifier tells the two apart, so curl, Python and Node may try the wrong one and fail: remove the other one once the proxy no longer signs with it, or ask the proxy's operator for roots that have the identifier"
        ),
        TrustObstacle::NoBundle(path) => format!(
            "{path} does not exist now, so its certificates cannot be kept: if something makes it later, add the authority there, and otherwise correct or remove the setting"
        ),
        TrustObstacle::MadeAtStart(path) => format!(
            "{path} may be made anew at each start, and a copy would not follow it: add the authority to what it is made from"
        ),
        TrustObstacle::DamagedBundle(path) => format!(
            "{path} is empty or is not whole PEM certificates, so what it is meant to have cannot be kept: mend it, and run this again"
        ),
        TrustObstacle::NotPassedOn { name, starter } => format!(
            "its unit starts it through {starter}, which does not pass on the unit's {name}: set that in the command itself"
        ),
        TrustObstacle::SetElsewhere(name) => {
            format!("{name} is set by a script or a command line, and not by a line that proxytrace can edit")
        }
        TrustObstacle::StartedByUser => "it runs in no service, and whoever started it chose its store".to_owned(),
        TrustObstacle::NoKeystore(path) => {
            format!("{path} does not exist, so it trusts no authority at all: install the JDK's store first")
        }
        TrustObstacle::PrivateKeystore(path) => {
            format!(
                "{path} has none of the public roots, so it may be the list of those who may connect to the program"
            )
        }
        TrustObstacle::UnusableStore { path, reason } => format!("{path} cannot be extended: {reason}"),
        TrustObstacle::NotReached => "no edit of the node is known to reach the store that it read".to_owned(),
        TrustObstacle::NeedsRoot(runtime) => {
            format!("the authority is an intermediate one, and {runtime} needs its root: give --ca a file with both")
        }
        TrustObstacle::WouldNotHeal => "it would still lack it after the edit, so that edit is not offered".to_owned(),
        TrustObstacle::OwnImage => "a container reads the store of its image, and not the node's".to_owned(),
        TrustObstacle::ChecksNothing(setting) => {
            format!("{setting} turns checking off: remove that, and run this again")
        }
        TrustObstacle::NotChecked(Some(problem)) => problem.to_string(),
        TrustObstacle::NotChecked(None) => "its store could not be read".to_owned(),
        TrustObstacle::OwnShell => "a new login gets another value, and only that was checked".to_owned(),
    }
}

fn describe_exposure(exposure: &Exposure) -> String {
    match exposure {
        Exposure::ReadableFile(path) => format!("users other than root can read {path}"),
        Exposure::LoginFile(path) => format!("every login gets the variables of {path}"),
        Exposure::UsersFile(path) => format!("{path} is a user's file"),
        Exposure::SystemctlShow => "`systemctl show` tells this line to every user".to_owned(),
        Exposure::PodSpec => "the API server shows a pod's variables to everyone who may read pods".to_owned(),
        Exposure::Containers => "every container that is started gets these variables".to_owned(),
        Exposure::Cron => "cron logs its commands, and runs jobs for other users".to_owned(),
        Exposure::CopiedByInstaller(installer) => {
            format!("{installer} copies a login's variables into pods, where others can read them")
        }
        Exposure::CopiedBySupervisor(program) => format!(
            "{program} copies its variables into pods: give the login to its runtime alone, in CONTAINERD_HTTPS_PROXY"
        ),
        Exposure::CopiedIntoManifests(program) => {
            format!("{program} copies every proxy variable into its static pods, where others can read them")
        }
        Exposure::UnprivilegedUnit(unit) => {
            format!("{unit} runs as a user other than root, who could read its variables")
        }
        Exposure::UnknownUnit(unit) => format!("it is not known whether {unit} shows its variables to others"),
        Exposure::UnitCommand(unit) => format!("a command of {unit} may show its variables in `ps`, or hand them on"),
    }
}

/// The rest of a sentence that starts with the file's path.
fn describe_write_obstacle(reason: &WriteObstacle) -> String {
    match reason {
        WriteObstacle::Unreachable(error) => format!("cannot be reached: {error}"),
        WriteObstacle::Unreadable(error) => format!("cannot be read: {error}"),
        WriteObstacle::BehindUntrustedLink => "lies behind a link that a user other than root controls".to_owned(),
        WriteObstacle::NotPrivate => {
            "can be read by users other than root, so the password is not written there".to_owned()
        }
        WriteObstacle::IncludedByOtherUser => "is read only because a file of another user leads to it".to_owned(),
        WriteObstacle::Managed(tool) => format!("is written by {tool}, which would undo an edit: change it there"),
        WriteObstacle::HasLoginKeys => {
            "has a login in keys of its own, which would go to the new proxy: change those with it".to_owned()
        }
        WriteObstacle::OtherTextOnLine(line) => {
            format!("has other text in the value on line {line}, which an edit would remove")
        }
        WriteObstacle::UnsupportedForm(name) => format!("has a form in which proxytrace cannot set {name}"),
        WriteObstacle::NotReadBack(name) => format!("would not give its reader the new {name}, so it stays as it is"),
    }
}
