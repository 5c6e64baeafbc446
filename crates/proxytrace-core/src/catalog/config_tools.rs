//! The configuration tools that write a node's files, and would undo an edit.

use super::distributions::managers;

struct ConfigTool {
    name: &'static str,
    /// The words by which a comment names the tool, in lower case.
    words: &'static [&'static str],
    /// The end of the path of a file that the tool writes without any comment.
    file: Option<&'static str>,
    /// The comment, in lower case, with which the tool starts a block without naming itself.
    block_marker: Option<&'static str>,
}

impl ConfigTool {
    const fn new(name: &'static str, words: &'static [&'static str]) -> Self {
        Self { name, words, file: None, block_marker: None }
    }
}

const TOOLS: &[ConfigTool] = &[
    ConfigTool::new("Ansible", &["ansible", "ansible_managed"]),
    ConfigTool::new("Puppet", &["puppet", "openvox"]),
    ConfigTool::new("Chef", &["chef", "cinc"]),
    // The default marker of `file.blockreplace`.
    ConfigTool { block_marker: Some("-- start managed zone"), ..ConfigTool::new("Salt", &["salt", "saltstack"]) },
    ConfigTool { file: Some("/90cloud-init-aptproxy"), ..ConfigTool::new("cloud-init", &["cloud-init"]) },
    ConfigTool::new("CFEngine", &["cfengine"]),
    ConfigTool::new("Rudder", &["rudder"]),
    ConfigTool { file: Some("/95-juju-proxy-settings"), ..ConfigTool::new("Juju", &["juju"]) },
    ConfigTool::new("Terraform", &["terraform"]),
    ConfigTool::new("OpenTofu", &["opentofu"]),
    ConfigTool::new("Pulumi", &["pulumi"]),
    ConfigTool::new("Foreman", &["foreman"]),
    ConfigTool::new("Uyuni", &["uyuni"]),
    ConfigTool::new("NixOS", &["nixos"]),
];

/// The tool that this lower-case word names.
pub fn named_by(word: &str) -> Option<&'static str> {
    TOOLS.iter().find(|tool| tool.words.contains(&word)).map(|tool| tool.name)
}

/// The distribution or tool that is known to write the file at this path.
pub fn writer_of_file(path: &str) -> Option<&'static str> {
    let is_this_file = |file: Option<&str>| file.is_some_and(|ending| path.ends_with(ending));
    if let Some(manager) = managers().find(|manager| is_this_file(manager.file)) {
        return Some(manager.name);
    }
    TOOLS.iter().find(|tool| is_this_file(tool.file)).map(|tool| tool.name)
}

/// The tool whose block starts with this lower-case comment.
pub fn writer_of_block(comment: &str) -> Option<&'static str> {
    TOOLS.iter().find(|tool| tool.block_marker.is_some_and(|marker| comment.contains(marker))).map(|tool| tool.name)
}
