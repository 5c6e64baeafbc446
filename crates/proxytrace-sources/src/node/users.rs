//! The node's users, and the settings in their homes.

use proxytrace_core::event::{Consumer, ConsumerKind, Problem, Settings};

use super::root::Root;
use crate::settings::{docker, profile, tools};

const FIRST_PERSON_UID: u32 = 1000;
const NOBODY_UID: u32 = 65534;

#[derive(Clone, PartialEq)]
pub struct User {
    pub name: String,
    pub uid: u32,
    pub home: String,
}

/// The users in `/etc/passwd`. Those of a directory service are not among them.
pub fn all(root: &Root, problems: &mut Vec<Problem>) -> Vec<User> {
    let user = |line: &str| {
        let [name, _, uid, _, _, home, ..] = line.split(':').collect::<Vec<_>>()[..] else { return None };
        Some(User { name: name.to_owned(), uid: uid.parse().ok()?, home: home.trim_end_matches('/').to_owned() })
    };
    root.text("/etc/passwd", problems).unwrap_or_default().lines().filter_map(user).collect()
}

/// The people in `/etc/passwd`, and then root.
pub fn people_and_root(root: &Root, problems: &mut Vec<Problem>) -> Vec<User> {
    all(root, problems).into_iter().filter(User::is_person).chain([User::root()]).collect()
}

/// A user that `/etc/passwd` lacks has a home that does not exist.
pub fn home_of(root: &Root, uid: u32, problems: &mut Vec<Problem>) -> String {
    match all(root, problems).into_iter().find(|user| user.uid == uid) {
        Some(user) => user.home,
        None if uid == 0 => User::root().home,
        None => "/nonexistent".to_owned(),
    }
}

impl User {
    pub fn root() -> Self {
        Self { name: "root".to_owned(), uid: 0, home: "/root".to_owned() }
    }

    fn is_person(&self) -> bool {
        self.uid >= FIRST_PERSON_UID && self.uid != NOBODY_UID
    }

    /// The settings of the programs that this user may run, where there are any.
    pub fn program_settings(&self, root: &Root) -> Vec<Settings> {
        let of_tools = tools::all().map(|tool| tools::read(root, tool, self.uid, &self.home));
        let all = of_tools.chain([docker::read_client(root, self.uid, &self.home)]);
        all.filter(|settings| self.has_own_file_in(settings)).collect()
    }

    /// The settings of this user's login shell, if the user's home adds to the system's.
    pub fn login_settings(&self, root: &Root) -> Option<Settings> {
        let consumer = Consumer::of_user(ConsumerKind::Shell, "shell", self.uid);
        let settings = Settings { consumer, ..profile::read(root, &self.home) };
        if self.has_own_file_in(&settings) { Some(settings) } else { None }
    }

    /// Whether a line or a problem is from a file in this user's home. The system's files count as root's.
    fn has_own_file_in(&self, settings: &Settings) -> bool {
        let lines = settings.assignments.iter().map(|line| &line.path);
        let mut paths = lines.chain(settings.problems.iter().map(|problem| &problem.path));
        paths.any(|path| self.uid == 0 || path.starts_with(&format!("{}/", self.home)))
    }
}
