//! Reads the configuration files of programs that have proxy keys of their own. Each program's module has one
//! [`ToolParser`].

mod apt;
mod curl;
mod dnf;
mod git;
mod ini;
mod kubeconfig;
mod npm;
mod parser;
mod pip;
mod snapd;
mod wget;
mod zypper;

use parser::ToolParser;
use proxytrace_core::{
    event::{Consumer, ConsumerKind, Problem, Settings, TrustLine},
    proxy::Tool,
};

use super::{Files, SettingsBuilder};

const PARSERS: [ToolParser; 10] = [
    apt::PARSER,
    dnf::PARSER,
    zypper::PARSER,
    git::PARSER,
    pip::PARSER,
    npm::PARSER,
    curl::PARSER,
    wget::PARSER,
    snapd::PARSER,
    kubeconfig::PARSER,
];

/// The tools that have files.
pub fn all() -> impl Iterator<Item = Tool> {
    PARSERS.iter().map(|parser| parser.tool)
}

/// What the tool reads when this user runs it.
pub fn read(files: &dyn Files, tool: Tool, uid: u32, home: &str) -> Settings {
    parse(files, tool, home).finish(Consumer::of_user(ConsumerKind::Tool, tool.name(), uid))
}

/// The keys that choose the tool's trust store, and the files that could not be read.
pub fn trust_keys(files: &dyn Files, tool: Tool, home: &str) -> (Vec<TrustLine>, Vec<Problem>) {
    let builder = parse(files, tool, home);
    (builder.trust.lines(), builder.problems)
}

fn parse<'a>(files: &'a dyn Files, tool: Tool, home: &str) -> SettingsBuilder<'a> {
    let mut builder = SettingsBuilder::new(files);
    if let Some(parser) = PARSERS.iter().find(|parser| parser.tool == tool) {
        (parser.read)(&mut builder, home);
    }
    builder
}

/// What these kubeconfigs set. The first to name a server wins.
pub fn read_kubeconfigs(files: &dyn Files, paths: &[String]) -> Settings {
    let mut builder = SettingsBuilder::new(files);
    for path in paths.iter().rev() {
        kubeconfig::read_file(&mut builder, path);
    }
    builder.finish(Consumer::of_user(ConsumerKind::Tool, Tool::Kubeconfig.name(), 0))
}
