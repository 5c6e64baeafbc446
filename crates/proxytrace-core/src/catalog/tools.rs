//! The programs that have their own configuration, and how to recognise their helpers and scripts.

use super::program::Program;
use crate::{dialect::Client, event::Syntax, proxy::Tool, text::file_name};

/// This file holds snapd's options among much else, and can exceed the usual limit on a file's size.
pub const SNAPD_STATE: &str = "/var/lib/snapd/state.json";

/// A package manager that a fresh node may have.
pub struct PackageManager {
    pub tool: Tool,
    /// The package manager is installed if this path exists.
    pub mark: &'static str,
    /// The file in which its proxy belongs.
    pub file: &'static str,
    pub syntax: Syntax,
}

/// The first of these that is installed is the node's package manager.
pub const PACKAGE_MANAGERS: [PackageManager; 4] = [
    PackageManager { tool: Tool::Apt, mark: "/etc/apt", file: "/etc/apt/apt.conf.d/95proxy", syntax: Syntax::Apt },
    PackageManager { tool: Tool::Zypper, mark: "/etc/zypp", file: "/etc/sysconfig/proxy", syntax: Syntax::Sysconfig },
    PackageManager { tool: Tool::Dnf, mark: "/etc/dnf/dnf.conf", file: "/etc/dnf/dnf.conf", syntax: Syntax::KeyValue },
    PackageManager { tool: Tool::Dnf, mark: "/etc/yum.conf", file: "/etc/yum.conf", syntax: Syntax::KeyValue },
];

const fn tool(names: &'static [&'static str], tool: Tool, client: Option<Client>) -> Program {
    Program { names, tool: Some(tool), client, ..Program::UNKNOWN }
}

const APT: Program = tool(&[], Tool::Apt, Some(Client::APT));
const GIT: Program = tool(&[], Tool::Git, Some(Client::GIT));
const PIP: Program = tool(&["pip", "pip2", "pip3", "pip3.*"], Tool::Pip, Some(Client::PIP));
const NPM: Program = tool(&["npm", "npx", "npm-cli.js", "npx-cli.js"], Tool::Npm, Some(Client::NPM));

pub const TOOLS: &[Program] = &[
    PIP,
    NPM,
    tool(&["dnf", "dnf-*", "dnf4", "dnf5", "yum", "microdnf"], Tool::Dnf, Some(Client::DNF)),
    tool(&["zypper"], Tool::Zypper, None),
    tool(&["curl"], Tool::Curl, None),
    tool(&["wget"], Tool::Wget, None),
    tool(&["snapd"], Tool::Snapd, Some(Client::SNAPD)),
    tool(&["java"], Tool::Java, Some(Client::JAVA)),
    tool(&["kubectl", "helm", "oc", "k9s"], Tool::Kubeconfig, Some(Client::GO)),
    // A plugin may be written in any language.
    tool(&["kubectl-*"], Tool::Kubeconfig, None),
];

/// The client that a tool uses, if that is known without reading its binary.
pub fn client_of(tool: Tool) -> Option<Client> {
    match tool {
        Tool::Curl => Some(Client::CURL),
        Tool::Wget => Some(Client::GNU_WGET),
        _ => TOOLS.iter().chain([&APT, &GIT]).find(|program| program.tool == Some(tool))?.client,
    }
}

/// The program on whose behalf this helper dials. A helper is reported under its parent's name.
pub fn of_helper(name: &str, path: &str) -> Option<&'static Program> {
    if path.contains("/apt/methods/http") {
        return Some(&APT);
    }
    if name.starts_with("git-remote-http") { Some(&GIT) } else { None }
}

/// The tool that an interpreter runs, going by its arguments. npm replaces its arguments with its own name.
pub fn of_interpreter(executable: &str, arguments: impl FnOnce() -> Vec<String>) -> Option<&'static Program> {
    if executable.starts_with("python") {
        let arguments = arguments();
        let script = arguments.iter().skip(1).find(|word| !word.starts_with('-'))?;
        return if PIP.is_called(file_name(script)) { Some(&PIP) } else { None };
    }
    if matches!(executable, "node" | "nodejs") {
        let arguments = arguments();
        let mut names = arguments.iter().take(2).filter_map(|word| word.split(' ').next());
        return if names.any(|name| NPM.is_called(file_name(name))) { Some(&NPM) } else { None };
    }
    None
}
