//! The programs that have settings of their own, and how their helpers and scripts are told.

use super::program::Program;
use crate::{dialect::Client, event::Syntax, proxy::Tool, text::file_name};

/// It holds snapd's options among much else, and outgrows the usual limit on a file.
pub const SNAPD_STATE: &str = "/var/lib/snapd/state.json";

/// A package manager that a fresh node may have.
pub struct PackageManager {
    pub tool: Tool,
    /// It is installed if this exists.
    pub mark: &'static str,
    /// Where its proxy belongs.
    pub file: &'static str,
    pub syntax: Syntax,
}

/// The first that is installed is the node's.
pub const PACKAGE_MANAGERS: [PackageManager; 4] = [
    PackageManager { tool: Tool::Apt, mark: "/etc/apt", file: "/etc/apt/apt.conf.d/95proxy", syntax: Syntax::Apt },
    PackageManager { tool: Tool::Zypper, mark: "/etc/zypp", file: "/etc/sysconfig/proxy", syntax: Syntax::Sysconfig },
    PackageManager { tool: Tool::Dnf, mark: "/etc/dnf/dnf.conf", file: "/etc/dnf/dnf.conf", syntax: Syntax::KeyValue },
    PackageManager { tool: Tool::Dnf, mark: "/etc/yum.conf", file: "/etc/yum.conf", syntax: Syntax::KeyValue },
];

const fn tool(names: &'static [&'static str], tool: Tool, client: Option<Client>) -> Program {
    Program { names, tool: Some(tool), client, ..Program::UNKNOWN }
}

const APT: Program = tool(&[], Tool::Apt, Some(Client::Apt));
const GIT: Program = tool(&[], Tool::Git, Some(Client::Git));
const PIP: Program = tool(&["pip", "pip2", "pip3", "pip3.*"], Tool::Pip, Some(Client::Pip));
const NPM: Program = tool(&["npm", "npx", "npm-cli.js", "npx-cli.js"], Tool::Npm, Some(Client::Npm));

pub const TOOLS: &[Program] = &[
    PIP,
    NPM,
    tool(&["dnf", "dnf-*", "dnf4", "dnf5", "yum", "microdnf"], Tool::Dnf, Some(Client::Dnf)),
    tool(&["zypper"], Tool::Zypper, None),
    tool(&["curl"], Tool::Curl, None),
    tool(&["wget"], Tool::Wget, None),
    tool(&["snapd"], Tool::Snapd, Some(Client::Snapd)),
    tool(&["java"], Tool::Java, Some(Client::Java)),
    tool(&["kubectl", "helm", "oc", "k9s"], Tool::Kubeconfig, Some(Client::Go)),
];

/// How a tool reads its keys and the variables, if that is known without its file.
pub fn client_of(tool: Tool) -> Option<Client> {
    match tool {
        Tool::Curl => Some(Client::Curl),
        Tool::Wget => Some(Client::GnuWget),
        _ => TOOLS.iter().chain([&APT, &GIT]).find(|program| program.tool == Some(tool))?.client,
    }
}

/// The program that a helper dials for. It is reported as its parent.
pub fn of_helper(name: &str, path: &str) -> Option<&'static Program> {
    if path.contains("/apt/methods/http") {
        return Some(&APT);
    }
    if name.starts_with("git-remote-http") { Some(&GIT) } else { None }
}

/// The tool that an interpreter runs, by its arguments. npm replaces those with its own name.
pub fn of_interpreter(executable: &str, arguments: impl FnOnce() -> Vec<String>) -> Option<&'static Program> {
    let is_python = executable.starts_with("python");
    if !is_python && !matches!(executable, "node" | "nodejs") {
        return None;
    }
    let arguments = arguments();
    if is_python {
        let mut words = arguments.iter().skip(1).filter(|word| !word.starts_with('-'));
        return words.next().filter(|word| PIP.is_called(file_name(word))).map(|_| &PIP);
    }
    let mut names = arguments.iter().take(2).filter_map(|word| word.split(' ').next());
    if names.any(|name| NPM.is_called(file_name(name))) { Some(&NPM) } else { None }
}
