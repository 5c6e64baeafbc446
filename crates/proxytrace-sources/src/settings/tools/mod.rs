//! The own settings of programs. Each file here is one [`Source`].

mod apt;
mod curl;
mod dnf;
mod git;
mod ini;
mod kubeconfig;
mod npm;
mod pip;
mod snapd;
mod source;
mod wget;
mod zypper;

use proxytrace_core::{
    event::{Consumer, ConsumerKind, Settings},
    proxy::Tool,
};
use source::Source;

use super::{Files, Reader};

const SOURCES: [Source; 10] = [
    apt::SOURCE,
    dnf::SOURCE,
    zypper::SOURCE,
    git::SOURCE,
    pip::SOURCE,
    npm::SOURCE,
    curl::SOURCE,
    wget::SOURCE,
    snapd::SOURCE,
    kubeconfig::SOURCE,
];

/// The tools that have files.
pub fn all() -> impl Iterator<Item = Tool> {
    SOURCES.iter().map(|source| source.tool)
}

/// What the tool reads when this user runs it.
pub fn read(files: &dyn Files, tool: Tool, uid: u32, home: &str) -> Settings {
    let mut reader = Reader::new(files);
    if let Some(source) = SOURCES.iter().find(|source| source.tool == tool) {
        (source.read)(&mut reader, home);
    }
    reader.finish(Consumer::of_user(ConsumerKind::Tool, tool.name(), uid))
}

/// What these kubeconfigs set. The first to name a server wins.
pub fn read_kubeconfigs(files: &dyn Files, paths: &[String]) -> Settings {
    let mut reader = Reader::new(files);
    for path in paths.iter().rev() {
        kubeconfig::read_file(&mut reader, path);
    }
    reader.finish(Consumer::of_user(ConsumerKind::Tool, Tool::Kubeconfig.name(), 0))
}
