//! Parses the output of the commands that a collector saves in a bundle: `ps`, `ip`, `hostname`, `uname` and `env`.

use std::net::IpAddr;

use ipnet::IpNet;
use proxytrace_core::{
    catalog::sos,
    event::{Problem, Route},
    proxy::{LISTS, Purpose, Variables, login::after_login, value::is_redacted},
    target::is_link_local,
    text::shorten,
};

use super::{
    network::{KernelRoute, Tables},
    root::Root,
};

/// How many columns of `ps aux` come before the command.
const PS_COLUMNS: usize = 10;

/// The command lines of root's processes. `None` if the bundle does not list the processes.
pub fn commands_of_root(root: &Root, problems: &mut Vec<Problem>) -> Option<Vec<Vec<String>>> {
    let listing = first_text(root, &sos::PROCESSES, problems)?;
    let is_command = |title: &str| ["COMMAND", "CMD"].contains(&title);
    let titles = listing.lines().next().unwrap_or_default();
    let columns = titles.split_whitespace().position(is_command).unwrap_or(PS_COLUMNS);
    Some(listing.lines().filter_map(|line| command_of_root(line, columns)).collect())
}

/// Reads a line of `ps`. Other users are not trusted, because they can give a process any name and any flags.
fn command_of_root(line: &str, columns: usize) -> Option<Vec<String>> {
    if line.split_whitespace().next()? != "root" {
        return None;
    }
    // `ps f` draws a tree before the command.
    let words = line.split_whitespace().skip(columns).skip_while(|word| ["|", "\\_"].contains(word));
    let command: Vec<String> = words.map(str::to_owned).collect();
    if command.is_empty() { None } else { Some(command) }
}

/// The proxy variables of the shell that ran sos.
pub fn shell_variables(root: &Root, problems: &mut Vec<Problem>) -> Variables {
    let Some(text) = root.text(sos::ENVIRONMENT, problems).filter(|_| root.exists(sos::COMMANDS)) else {
        return Variables::default();
    };
    let pairs: Vec<(&str, &str)> = text.lines().filter_map(|line| line.split_once('=')).collect();
    let variables = Variables::from_pairs(pairs.iter().copied());
    let lacks_list = || {
        let names = root.label_text(sos::VARIABLE_NAMES);
        variables.first_of(&LISTS).is_none() && names.is_none_or(|names| names.lines().any(|name| name == "no_proxy"))
    };
    let is_blanked = pairs.iter().any(|(name, value)| Purpose::of(name).is_some() && is_redacted(after_login(value)));
    if variables.has_proxy() && (is_blanked || lacks_list()) {
        problems.push(Problem::new(sos::ENVIRONMENT, "sos leaves no_proxy out of it, or a value was blanked out"));
        return Variables::default();
    }
    variables
}

/// The kernel's version, or an empty text.
pub fn kernel(root: &Root) -> String {
    let uname = sos::KERNEL.iter().find_map(|path| root.label_text(path)).unwrap_or_default();
    shorten(uname.split(' ').nth(2).unwrap_or_default(), 64)
}

/// The output of `ip` wins over the copies of `/proc/net`.
pub fn network_tables(root: &Root) -> Tables {
    let mut problems = Vec::new();
    let host_name = first_text(root, &sos::HOST_NAME, &mut problems).unwrap_or_default();
    let of_uname = || first_text(root, &sos::KERNEL, &mut Vec::new())?.split(' ').nth(1).map(str::to_owned);
    let name = host_name.lines().find(|line| !line.starts_with('#')).map(str::to_owned).or_else(of_uname);
    let mut tables =
        Tables::from_proc(name, |table| root.text(&format!("/proc/net/{table}"), &mut problems).unwrap_or_default());
    if let Some(text) = first_text(root, &sos::ADDRESSES, &mut problems) {
        tables.addresses = text.lines().filter_map(address).collect();
    }
    let ipv4_routes = first_text(root, &sos::IPV4_ROUTES, &mut problems);
    let ipv6_routes = first_text(root, &sos::IPV6_ROUTES, &mut problems);
    if ipv4_routes.is_some() || ipv6_routes.is_some() {
        let lines = ipv4_routes.iter().chain(&ipv6_routes).flat_map(|text| text.lines());
        tables.routes = lines.clone().filter_map(route).collect();
        if tables.addresses.is_empty() {
            tables.addresses =
                lines.filter_map(|line| line.strip_prefix("local ")?.split(' ').next()?.parse().ok()).collect();
        }
    }
    Tables { problems, ..tables }
}

/// The text of the first of these files that is not blank.
fn first_text(root: &Root, paths: &[&str], problems: &mut Vec<Problem>) -> Option<String> {
    paths.iter().filter_map(|path| root.text(path, problems)).find(|text| !text.trim().is_empty())
}

fn word_after<'a>(line: &'a str, keys: &[&str]) -> Option<&'a str> {
    line.split_whitespace().skip_while(|word| !keys.contains(word)).nth(1)
}

/// Reads a line of `ip address`.
fn address(line: &str) -> Option<IpAddr> {
    node_address(word_after(line, &["inet", "inet6"])?)
}

/// Reads an address, with or without the length of its prefix.
pub fn node_address(text: &str) -> Option<IpAddr> {
    let address: IpAddr = text.trim().split('/').next()?.parse().ok()?;
    if is_ipv6_link_local(address) { None } else { Some(address) }
}

/// Reads a line of `ip route`.
fn route(line: &str) -> Option<KernelRoute> {
    let network = match line.split_whitespace().next()? {
        "default" => IpNet::default(),
        first => first.parse().or_else(|_| first.parse::<IpAddr>().map(IpNet::from)).ok()?,
    };
    let device = word_after(line, &["dev"])?;
    let is_in_main_table = word_after(line, &["table"]).is_none_or(|table| table == "main");
    if device == "lo" || !is_in_main_table || is_ipv6_link_local(network.addr()) {
        return None;
    }
    let route = Route { network, device: shorten(device, 16) };
    Some(KernelRoute { route, has_gateway: word_after(line, &["via"]).is_some() })
}

fn is_ipv6_link_local(address: IpAddr) -> bool {
    address.is_ipv6() && is_link_local(address)
}
