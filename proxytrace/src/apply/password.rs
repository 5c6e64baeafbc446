//! Puts a typed password where root alone can read it, or leaves the line to the user.

use proxytrace_core::{
    catalog::{self, Role},
    event::{Consumer, ConsumerKind, Settings, Syntax},
    text::file_name,
};
use proxytrace_judge::{
    diagnose::Detail,
    model::Model,
    repair::{Repair, Write},
};
use proxytrace_sources::{node::Root, settings::systemd};

/// apt reads its files in the order of their names, and the last value counts.
const APT_FILE: &str = "/etc/apt/apt.conf.d/zz-proxy-login";
const UNIT_DIRECTORY: &str = "/etc/systemd/system";
const UNIT_FILE_ENDING: &str = ".proxy.env";

/// Where one line's password goes.
enum Home {
    /// Into the line itself.
    Line,
    /// Into a new file that overrides the line. The line gets the URL without the login.
    OwnFile,
    /// The same, but others read the line too, so it stays as it is, for this reason.
    OwnFileOnly(String),
    Nowhere(String),
}

/// Gives each URL that the repairs write this login, which is percent-encoded.
pub fn add_login(root: &Root, model: &Model, login: &str, repairs: &mut Vec<Repair>) {
    let mut left = Vec::new();
    for repair in repairs.iter_mut().filter(|repair| repair.is_automatic()) {
        let Some(settings) = repair.consumer.as_ref().and_then(|consumer| model.settings.get(consumer)) else {
            continue;
        };
        let mut writes = Vec::new();
        for write in repair.writes.clone() {
            let Some((scheme, address)) = write.new.value.split_once("://") else {
                writes.push(write);
                continue;
            };
            let mut with_login = write.clone();
            with_login.new.value = format!("{scheme}://{login}@{address}");
            let is_effective = write.old.as_ref().is_none_or(|old| settings.effective().any(|line| line == old));
            match home(root, model, settings, &write, is_effective) {
                Home::Line => writes.push(with_login),
                Home::OwnFile => {
                    if is_effective {
                        writes.push(in_own_file(repair, &settings.consumer, with_login));
                    }
                    if write.old.is_some() {
                        writes.push(write);
                    }
                }
                Home::OwnFileOnly(reason) => {
                    left.push(Repair { obstacle: Some(reason), companion: None, ..repair.clone() });
                    repair.title = format!("{} gets the proxy from a file of its own", settings.consumer.name);
                    writes.push(in_own_file(repair, &settings.consumer, with_login));
                }
                Home::Nowhere(reason) => repair.obstacle = Some(reason),
            }
        }
        repair.writes = writes;
    }
    repairs.extend(left);
}

fn home(root: &Root, model: &Model, settings: &Settings, write: &Write, is_effective: bool) -> Home {
    let consumer = &settings.consumer;
    let nowhere = |why: &str| Home::Nowhere(format!("the password is not written, because {why}"));
    let others_read = format!("users other than root can read {}", write.path);
    if let Some(why) = passed_on_by(root, model, consumer, write) {
        return nowhere(&why);
    }
    if let Some(why) = passed_on_by_other_reader(root, model, consumer, write) {
        let reason = format!("the password is not written, because {why}");
        let can_override = consumer.kind == ConsumerKind::Unit && is_effective && !is_own_file(&write.path);
        return if can_override { Home::OwnFileOnly(reason) } else { Home::Nowhere(reason) };
    }
    if is_own_file(&write.path) {
        return Home::Line;
    }
    let is_shared = match write.syntax {
        Syntax::Apt => return Home::OwnFile,
        Syntax::Unit => !write.path.contains(&format!("/{}", consumer.name)),
        Syntax::Manager => true,
        Syntax::EnvironmentFile if !root.is_private(&write.path) => true,
        Syntax::Pam | Syntax::Sysconfig => {
            return nowhere(&format!("every login gets the variables of {}", write.path));
        }
        Syntax::Shell if write.old.is_none() && !root.exists(&write.path) => return Home::Line,
        _ if root.is_private(&write.path) => return Home::Line,
        _ => return nowhere(&others_read),
    };
    if !is_shared {
        return Home::OwnFile;
    }
    let reason = match write.syntax {
        Syntax::EnvironmentFile => format!("the password is not written, because {others_read}"),
        _ => "the password is not written, because `systemctl show` tells this line to every user".to_owned(),
    };
    if is_effective { Home::OwnFileOnly(reason) } else { Home::Nowhere(reason) }
}

/// A password in a file reaches everything that reads the file.
fn passed_on_by_other_reader(root: &Root, model: &Model, consumer: &Consumer, write: &Write) -> Option<String> {
    // These lines never get a password themselves.
    if matches!(write.syntax, Syntax::Apt | Syntax::Unit | Syntax::Manager | Syntax::Pam | Syntax::Sysconfig) {
        return None;
    }
    let real_path = |path: &str| root.place(path).map_or(path.to_owned(), |place| place.real_path);
    let file = real_path(&write.path);
    let reads_it = |other: &&Settings| other.assignments.iter().any(|line| real_path(&line.path) == file);
    // Other users cannot read a private file, though their settings list it.
    let others = model.settings.values().filter(|other| other.consumer != *consumer && !other.consumer.is_users());
    others.filter(reads_it).find_map(|other| passed_on_by(root, model, &other.consumer, write))
}

/// Whether the command, or a script that it starts, may put a proxy variable in `ps` or hand it on.
fn may_show_variables(root: &Root, command: &str) -> bool {
    let mut words = command.split_whitespace().map(|word| word.trim_start_matches(['-', '@', '+', '!', ':']));
    let first = words.next().unwrap_or_default();
    let is_shell = catalog::program(file_name(first)).is_shell;
    let started = if is_shell { words.find(|word| word.starts_with('/')).unwrap_or(first) } else { first };
    let script = root.text(started, &mut Vec::new()).filter(|text| text.starts_with("#!") || started != first);
    let text = format!("{command}\n{}", script.unwrap_or_default());
    let mut words = text.split(|c: char| c.is_whitespace() || "\"';&|()+!@".contains(c));
    words.any(|word| word.to_ascii_lowercase().contains("_proxy") || catalog::USER_SWITCHERS.contains(&file_name(word)))
}

/// How the consumer would show the password to others, however private its files are.
fn passed_on_by(root: &Root, model: &Model, consumer: &Consumer, write: &Write) -> Option<String> {
    let name = &consumer.name;
    if consumer.is_users() {
        return Some(format!("{} is a user's file", write.path));
    }
    match consumer.kind {
        ConsumerKind::StaticPod | ConsumerKind::Workload => {
            Some("the API server shows a pod's variables to everyone who may read pods".to_owned())
        }
        ConsumerKind::Container => Some("every container that is started gets these variables".to_owned()),
        ConsumerKind::CronJob => Some("cron logs its commands, and runs jobs for other users".to_owned()),
        ConsumerKind::Shell if write.syntax == Syntax::Shell => {
            let installer = catalog::distribution(model.node.installer.as_deref()).shell_copied_by?;
            Some(format!("{installer} copies a login's variables into pods, where others can read them"))
        }
        ConsumerKind::Shell | ConsumerKind::Tool => None,
        ConsumerKind::Unit => {
            let unit = systemd::read(root, name, None);
            if !unit.runs_as_root {
                return Some(format!("{name} runs as a user other than root, who could read its variables"));
            }
            let Some(catalog::Unit { program, .. }) = catalog::unit(name) else {
                return Some(format!("it is not known whether {name} shows its variables to others"));
            };
            if unit.exec_lines.iter().any(|command| may_show_variables(root, command)) {
                return Some(format!("a command of {name} may show its variables in `ps`, or hand them on"));
            }
            let is_for_runtime = write.old.as_ref().is_some_and(|old| old.variable.for_containerd().is_some());
            match catalog::program(program).role {
                Role::Supervisor if !is_for_runtime => Some(format!(
                    "{program} copies its variables into pods: give the login to its runtime alone, in CONTAINERD_HTTPS_PROXY"
                )),
                _ => None,
            }
        }
    }
}

/// The same write, to the consumer's private file.
fn in_own_file(repair: &mut Repair, consumer: &Consumer, write: Write) -> Write {
    if write.syntax == Syntax::Apt {
        let text = format!("for other users than root, apt warns that it cannot read {APT_FILE}");
        repair.steps.notes.push(Detail { kind: "note", text });
        return Write { path: APT_FILE.to_owned(), old: None, ..write };
    }
    // `systemctl show` tells only the name of such a file, and its values win over `Environment=`.
    let path = format!("{UNIT_DIRECTORY}/{}{UNIT_FILE_ENDING}", consumer.name);
    let drop_in = format!("{UNIT_DIRECTORY}/{}.d/zz-proxy-login.conf", consumer.name);
    repair.companion = Some((drop_in, format!("[Service]\nEnvironmentFile=-{path}\n")));
    Write { path, syntax: Syntax::EnvironmentFile, old: None, new: write.new }
}

/// Whether it is a file that `fix` makes for a password.
pub(super) fn is_own_file(path: &str) -> bool {
    path == APT_FILE || (path.starts_with(UNIT_DIRECTORY) && path.ends_with(UNIT_FILE_ENDING))
}
