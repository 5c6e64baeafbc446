//! A node whose files are in memory and all belong to root, so that a test needs no rights.

use std::{collections::BTreeMap, fs, io};

use proxytrace_core::{
    event::{End, Event, Mode, Options, UnixMillis},
    proxy::Variable,
};
use proxytrace_judge::{analysis::plan::ProxyRequest, model::Model, repair::Obstacle};
use proxytrace_sources::node::{Names, ResolvedPath, Root, Store, Survey, network::Tables, overlay::WritableBy};

use super::{Plan, ProxyChange, Rights};

pub const OLD_PROXY: &str = "http://old.example:3128";
pub const NEW_PROXY: &str = "http://new.example:3128";

#[derive(Clone, Default)]
pub struct MemoryNode {
    files: BTreeMap<String, String>,
    private: Vec<String>,
    unreadable: Vec<String>,
}

impl MemoryNode {
    pub fn file(mut self, path: &str, text: &str) -> Self {
        self.files.insert(path.to_owned(), text.to_owned());
        self
    }

    pub fn private_file(mut self, path: &str, text: &str) -> Self {
        self.private.push(path.to_owned());
        self.file(path, text)
    }

    pub fn unreadable_file(mut self, path: &str) -> Self {
        self.unreadable.push(path.to_owned());
        self.file(path, "")
    }

    /// A unit that runs the program of its name, with a drop-in that sets [`OLD_PROXY`].
    pub fn unit(self, program: &str) -> Self {
        let path = format!("/etc/systemd/system/{program}.service");
        self.file(&path, &format!("[Service]\nExecStart=/usr/bin/{program}\n"))
            .file(&format!("{path}.d/proxy.conf"), &format!("[Service]\nEnvironment=HTTPS_PROXY={OLD_PROXY}\n"))
    }

    pub fn survey(self) -> Survey {
        Survey::of_root(Root::new(self, ""), |_| Tables::from_proc(None, |_| String::new()))
    }

    /// The plan that moves the node from [`OLD_PROXY`] to [`NEW_PROXY`].
    pub fn plan_move(self, login: Option<&str>) -> Plan {
        let mut survey = self.survey();
        let reading = survey.read();
        let mut events = vec![Event::Options(Options { mode: Mode::Audit, ..Options::default() })];
        events.push(Event::Node(reading.node));
        events.extend(reading.settings.into_iter().map(Event::Settings));
        events.push(Event::End(End::default()));
        let audit: Model = events.into_iter().collect();
        let url = |text| Variable::new("https_proxy", text).unwrap().url().unwrap();
        let old = vec![url(OLD_PROXY).target.unwrap()];
        let request = ProxyRequest { url: url(NEW_PROXY), has_login: login.is_some(), old, has_ranges: false };
        Plan::for_proxy(&mut survey, Rights::Full, audit, |_| {
            Ok(ProxyChange { request, login: login.map(str::to_owned) })
        })
        .unwrap()
    }

    fn below<'a>(&'a self, directory: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = format!("{}/", directory.trim_end_matches('/'));
        self.files.keys().filter_map(move |path| path.strip_prefix(&prefix)?.split('/').next())
    }
}

impl Store for MemoryNode {
    fn exists(&self, path: &str) -> bool {
        self.files.contains_key(path) || self.below(path).next().is_some()
    }

    fn resolve_path(&self, path: &str) -> io::Result<ResolvedPath> {
        let exists = self.exists(path);
        Ok(ResolvedPath {
            real_path: path.to_owned(),
            exists,
            writable_by: WritableBy::RootOnly,
            follows_untrusted_link: false,
        })
    }

    fn read(&self, path: &str, _: u64) -> io::Result<Option<(Vec<u8>, UnixMillis)>> {
        if self.unreadable.iter().any(|unreadable| unreadable == path) {
            return Err(io::Error::other("the disk failed"));
        }
        let text = self.files.get(path).ok_or(io::ErrorKind::NotFound)?;
        Ok(Some((text.clone().into_bytes(), 0)))
    }

    fn names(&self, directory: &str) -> io::Result<Names<'_>> {
        Ok(Box::new(self.below(directory).map(|name| Ok(name.into()))))
    }

    fn open_file(&self, _: &str) -> io::Result<fs::File> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn is_private(&self, path: &str) -> bool {
        self.private.iter().any(|private| private == path)
    }

    fn nested(&self, _: u32) -> Option<Root> {
        None
    }

    fn is_bundle(&self) -> bool {
        false
    }
}

/// The new text of this file, if the plan changes it.
pub fn new_text(plan: &Plan, path: &str) -> Option<String> {
    let draft = plan.drafts.files.iter().find(|draft| draft.paths[0] == path)?;
    Some(String::from_utf8(draft.new.clone()).unwrap())
}

pub fn obstacles(plan: &Plan) -> Vec<Obstacle> {
    plan.repairs.iter().filter_map(|repair| repair.obstacle.clone()).collect()
}
