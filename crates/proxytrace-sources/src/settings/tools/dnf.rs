//! Parses `dnf.conf` or `yum.conf`, and each repository's own `proxy=`, as dnf does.
//!
//! ```text
//! [main]
//! proxy=http://proxy.example:3128
//! ```

use proxytrace_core::{event::Syntax, proxy::Tool, target::Url, text::distinct};

use super::{
    ini::{self, Section},
    parser::ToolParser,
};
use crate::settings::{BOM, File, Found, Reader, unquoted};

pub(super) const PARSER: ToolParser = ToolParser { tool: Tool::Dnf, read };

const DIRECTORIES: [&str; 3] = ["/etc/yum.repos.d", "/etc/yum/repos.d", "/etc/distro.repos.d"];

fn read(reader: &mut Reader, _: &str) {
    if let Some(file) = reader.read("/etc/dnf/dnf.conf").or_else(|| reader.read("/etc/yum.conf")) {
        read_file(reader, &file);
    }
    for directory in DIRECTORIES {
        for name in reader.list(directory).iter().filter(|name| name.ends_with(".repo")) {
            if let Some(file) = reader.read(&format!("{directory}/{name}")) {
                read_file(reader, &file);
            }
        }
    }
}

fn read_file(reader: &mut Reader, file: &File) {
    for section in ini::read(reader, file, file.text.trim_start_matches(BOM), &['=']) {
        let Some(proxy) = section.get("proxy") else { continue };
        if section.get("enabled").is_some_and(is_off) {
            reader.understood(file, proxy.lines());
            continue;
        }
        let found = || Found { value: unquoted(&proxy.value).to_owned(), ..proxy.clone() };
        if section.name == "main" {
            if !file.path.ends_with(".repo") {
                reader.add_key(file, Syntax::KeyValue, Tool::Dnf, None, found());
            }
            continue;
        }
        for host in hosts(&section) {
            reader.add_key(file, Syntax::KeyValue, Tool::Dnf, Some(&host), found());
        }
    }
}

fn is_off(enabled: &Found) -> bool {
    ["0", "no", "false", "off"].contains(&enabled.value.to_ascii_lowercase().as_str())
}

/// The hosts in a repository's URLs. Its mirrors are known only to its server.
fn hosts(repository: &Section) -> Vec<String> {
    let lists = ["baseurl", "metalink", "mirrorlist"].into_iter().filter_map(|key| repository.get(key));
    let urls = lists.flat_map(|list| list.value.split_whitespace()).filter_map(|url| url.parse::<Url>().ok());
    distinct(urls.map(|url| url.target.host.to_string()))
}
