//! Parses `dnf.conf` or `yum.conf`, and each repository's own `proxy=`, as dnf does.
//!
//! ```text
//! [main]
//! proxy=http://proxy.example:3128
//! ```

use proxytrace_core::{event::Syntax, proxy::Tool, target::Url, text::distinct, trust::Runtime};

use super::{
    ini::{self, Section},
    parser::ToolParser,
};
use crate::settings::{BOM, File, RawAssignment, SettingsBuilder, unquoted};

pub(super) const PARSER: ToolParser = ToolParser { tool: Tool::Dnf, read };

const PROXY_KEYS: [&str; 4] = ["proxy", "proxy_username", "proxy_password", "proxy_auth_method"];
const DIRECTORIES: [&str; 3] = ["/etc/yum.repos.d", "/etc/yum/repos.d", "/etc/distro.repos.d"];

fn read(builder: &mut SettingsBuilder, _: &str) {
    if let Some(file) = builder.read("/etc/dnf/dnf.conf").or_else(|| builder.read("/etc/yum.conf")) {
        read_file(builder, &file);
    }
    for directory in DIRECTORIES {
        for name in builder.list(directory).iter().filter(|name| name.ends_with(".repo")) {
            if let Some(file) = builder.read(&format!("{directory}/{name}")) {
                read_file(builder, &file);
            }
        }
    }
}

fn read_file(builder: &mut SettingsBuilder, file: &File) {
    for section in ini::read(builder, file, file.text.trim_start_matches(BOM), &['=']) {
        for found in section.entries.iter().filter(|_| section.name == "main") {
            builder.add_trust_key(file, Syntax::KeyValue, Runtime::Dnf, &found.name, found);
        }
        for found in &section.entries {
            builder.note_misspelt_key(file, found, &PROXY_KEYS);
        }
        let Some(proxy) = section.get("proxy") else { continue };
        if section.get("enabled").is_some_and(is_off) {
            builder.mark_understood(file, proxy.lines());
            continue;
        }
        let found = || RawAssignment { value: unquoted(&proxy.value).to_owned(), ..proxy.clone() };
        if section.name == "main" {
            if !file.path.ends_with(".repo") {
                builder.add_key(file, Syntax::KeyValue, Tool::Dnf, None, found());
            }
            continue;
        }
        for host in hosts(&section) {
            builder.add_key(file, Syntax::KeyValue, Tool::Dnf, Some(&host), found());
        }
    }
}

fn is_off(enabled: &RawAssignment) -> bool {
    ["0", "no", "false", "off"].contains(&enabled.value.to_ascii_lowercase().as_str())
}

/// The hosts in a repository's URLs. Its mirrors are known only to its server.
fn hosts(repository: &Section) -> Vec<String> {
    let lists = ["baseurl", "metalink", "mirrorlist"].into_iter().filter_map(|key| repository.get(key));
    let urls = lists.flat_map(|list| list.value.split_whitespace()).filter_map(|url| url.parse::<Url>().ok());
    distinct(urls.map(|url| url.target.host.to_string()))
}
