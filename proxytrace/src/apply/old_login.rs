//! Keeps a login that stands in keys of its own from going to a new proxy, whichever file names that proxy.

use proxytrace_core::{
    catalog,
    event::{ConsumerKind, Problem, Settings},
    proxy::Tool,
    target::Scheme,
};
use proxytrace_judge::{
    model::Model,
    repair::{Obstacle, Repair, Write},
};
use proxytrace_sources::{
    node::{
        Root,
        users::{self, User},
    },
    settings::{Files, tools},
};

use super::rights::Rights;

/// The files in which a program looks for a proxy's login. `~` is each user's home.
const LOGIN_FILES: [(Tool, &str); 8] = [
    (Tool::Curl, "~/.curlrc"),
    (Tool::Curl, "~/.config/curlrc"),
    (Tool::Wget, "/etc/wgetrc"),
    (Tool::Wget, "~/.wgetrc"),
    (Tool::Dnf, "/etc/dnf/dnf.conf"),
    (Tool::Dnf, "/etc/yum.conf"),
    (Tool::Zypper, "/root/.curlrc"),
    (Tool::Zypper, "/etc/sysconfig/proxy"),
];
const REPOSITORIES: &str = "/etc/yum.repos.d";
/// In lower case, and without dashes and underscores.
const LOGIN_KEYS: [&str; 2] = ["proxyuser", "proxypassw"];

/// A login that a program sends to whichever proxy it has.
struct StoredLogin {
    tool: Tool,
    path: String,
    /// `None` if the file is for every user.
    user: Option<User>,
    /// The file could not be read, so it counts as having a login.
    problem: Option<Problem>,
}

impl StoredLogin {
    /// `None` if the file is known to have no login.
    fn read(root: &Root, tool: Tool, path: String, user: Option<&User>) -> Option<Self> {
        let problem = match root.read(&path) {
            Ok(Some(file)) if has_login(&file.text) => None,
            Ok(_) => return None,
            Err(problem) => Some(problem),
        };
        Some(Self { tool, path, user: user.cloned(), problem })
    }

    /// Stands for the files that this problem kept from being found.
    fn unread(tool: Tool, problem: &Problem) -> Self {
        Self { tool, path: problem.path.clone(), user: None, problem: Some(problem.clone()) }
    }
}

/// Leaves each repair to the user that would lead such a login to another proxy.
pub fn protect_logins(root: &Root, rights: Rights, model: &Model, repairs: &mut [Repair]) {
    let mut problems = Vec::new();
    let mut people = users::people_and_root(root, &mut problems);
    people.retain(|user| !user.home.is_empty());
    let mut logins = logins(root, &people);
    // Without the list of users, any home may have a login.
    for tool in [Tool::Curl, Tool::Wget] {
        logins.extend(problems.iter().map(|problem| StoredLogin::unread(tool, problem)));
    }
    logins.retain(|login| login.problem.is_none() || rights == Rights::Full);
    for repair in repairs.iter_mut().filter(|repair| repair.is_automatic()) {
        for write in repair.writes.iter().filter(|write| write.changes_proxy()) {
            let Some(login) = logins.iter().find(|login| would_follow(root, model, &people, login, write)) else {
                continue;
            };
            repair.obstacle = Some(match login.problem.clone() {
                Some(problem) => Obstacle::UnreadLoginFile { problem, tool: login.tool },
                None => Obstacle::OldLogin { path: login.path.clone(), tool: login.tool },
            });
        }
    }
}

/// A file that is known to have such a login, and the program that reads it.
#[cfg(feature = "node")]
pub fn stored_login(root: &Root) -> Option<(Tool, String)> {
    let people = users::people_and_root(root, &mut Vec::new());
    let login = logins(root, &people).into_iter().find(|login| login.problem.is_none())?;
    Some((login.tool, login.path))
}

fn logins(root: &Root, people: &[User]) -> Vec<StoredLogin> {
    let mut all = Vec::new();
    for (tool, path) in LOGIN_FILES {
        let Some(in_home) = path.strip_prefix('~') else {
            all.extend(StoredLogin::read(root, tool, path.to_owned(), None));
            continue;
        };
        for user in people {
            all.extend(StoredLogin::read(root, tool, format!("{}{in_home}", user.home), Some(user)));
        }
    }
    let mut problems = Vec::new();
    for name in root.list(REPOSITORIES).names(&mut problems).iter().filter(|name| name.ends_with(".repo")) {
        all.extend(StoredLogin::read(root, Tool::Dnf, format!("{REPOSITORIES}/{name}"), None));
    }
    all.extend(problems.iter().map(|problem| StoredLogin::unread(Tool::Dnf, problem)));
    all
}

/// Whether a program's configuration has a proxy's login in keys of its own.
pub fn has_login(text: &str) -> bool {
    text.lines().any(is_login)
}

fn is_login(line: &str) -> bool {
    let line = line.trim();
    if line.starts_with(['#', ';']) || line.trim_end_matches(['"', '\'', ' ']).ends_with('=') {
        return false;
    }
    let bare = line.to_ascii_lowercase().replace(['-', '_'], "");
    // `-U` is curl's short form, and both curl and wget can be given the header itself.
    line.starts_with("-U") || bare.contains("proxyauthorization") || LOGIN_KEYS.iter().any(|key| bare.starts_with(key))
}

/// Whether the login's program may take its proxy from the line that is written.
fn would_follow(root: &Root, model: &Model, people: &[User], login: &StoredLogin, write: &Write) -> bool {
    let owner = people.iter().find(|user| write.path.starts_with(&format!("{}/", user.home)));
    if let (Some(owner), Some(user)) = (owner, &login.user)
        && owner.home != user.home
    {
        return false;
    }
    let mut readers = model.settings.values().filter(|settings| reads(settings, &write.path));
    readers.any(|reader| match reader.consumer.kind {
        ConsumerKind::Tool => reader.consumer.program() == login.tool.name(),
        ConsumerKind::Shell | ConsumerKind::CronJob => takes_variables(root, login),
        // The cluster's daemons run none of these programs, and any other unit may.
        ConsumerKind::Unit => catalog::unit(&reader.consumer.name).is_none() && takes_variables(root, login),
        ConsumerKind::StaticPod | ConsumerKind::Container | ConsumerKind::Workload => false,
    })
}

fn reads(settings: &Settings, path: &str) -> bool {
    let is_place = settings.place_to_add.as_ref().is_some_and(|(place, _)| place == path);
    is_place || settings.assignments.iter().any(|line| line.path == path)
}

/// Whether the login's program has a scheme for which its own files name no proxy.
fn takes_variables(root: &Root, login: &StoredLogin) -> bool {
    // Any node may have the `.curlrc` that zypper reads.
    if login.tool == Tool::Zypper && !root.exists("/etc/zypp") {
        return false;
    }
    let user = login.user.clone().unwrap_or_else(User::root);
    let settings = tools::read(root, login.tool, user.uid, &user.home);
    let has_key = |scheme: Scheme| {
        let mut keys = settings.effective().map(|line| &line.variable);
        keys.any(|key| key.name() == login.tool.proxy_key(scheme) && key.scope().is_none() && key.url().is_some())
    };
    !has_key(Scheme::Http) || !has_key(Scheme::Https)
}
