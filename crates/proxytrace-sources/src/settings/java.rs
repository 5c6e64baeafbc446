//! Parses the `-D` options in a command line or in a variable, as the `java` launcher does. Only the options that
//! choose a proxy are kept.
//!
//! ```text
//! JAVA_TOOL_OPTIONS="-Dhttps.proxyHost=proxy.example -Dhttps.proxyPort=3128"
//! ```

use std::collections::HashMap;

use proxytrace_core::objects::JavaVariable;
use proxytrace_core::{
    proxy::{
        Tool, Variable, Variables, login,
        tool::{JAVA_FALLBACKS, JAVA_UNREAD_LIST},
    },
    target::{Host, Scheme},
};

/// The launcher's options whose value is the next word.
const TAKE_A_VALUE: [&str; 16] = [
    "--enable-native-access",
    "--limit-modules",
    "--patch-module",
    "--describe-module",
    "-d",
    "-cp",
    "-classpath",
    "--class-path",
    "-p",
    "--module-path",
    "--upgrade-module-path",
    "--add-modules",
    "--add-opens",
    "--add-exports",
    "--add-reads",
    "--source",
];

/// Whether a variable with this name may hold options, for the JVM or for a script that starts it.
pub fn holds_options(name: &str) -> bool {
    name.ends_with("_OPTS") || (name.ends_with("_OPTIONS") && name.contains("JAVA"))
}

/// The variables that hold options in most images.
pub(crate) const USUAL_VARIABLES: [&str; 4] = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "JAVA_OPTS", "_JAVA_OPTIONS"];

/// The options in a variable with a greater number win. Any other variable ends up on the command line.
pub(crate) fn precedence(variable: &str) -> u8 {
    match variable {
        "JAVA_TOOL_OPTIONS" => 0,
        "JDK_JAVA_OPTIONS" => 1,
        "_JAVA_OPTIONS" => 3,
        _ => 2,
    }
}

/// Whether the JVM reads this variable itself, with no script in between.
pub(crate) fn is_read_by_jvm(variable: &str) -> bool {
    precedence(variable) != precedence("")
}

/// The variable with its options, unless one of those could hold a secret.
pub(crate) fn plain_variable(name: &str, value: &str) -> Option<JavaVariable> {
    let is_plain = |option: &String| match option.split_once('=') {
        Some((key, value)) if key.starts_with("-XX:") => value.parse::<f64>().is_ok(),
        Some((key, value)) => {
            [".proxyHost", ".proxyPort", ".nonProxyHosts"].iter().any(|end| key.ends_with(end))
                && !value.contains(['@', ' ', '/'])
        }
        None => option.starts_with("-X"),
    };
    let options = words(value);
    let is_for_script = !is_read_by_jvm(name);
    if options.iter().all(is_plain) {
        Some(JavaVariable { name: name.to_owned(), options, is_for_script })
    } else {
        None
    }
}

/// The keys in a variable's value.
pub fn keys_in(value: &str) -> Variables {
    keys(&words(value))
}

/// The keys of a JVM that has these arguments, without its own name, and these variables.
pub fn keys_of_process(arguments: &[String], variable: impl Fn(&str) -> Option<String>) -> Variables {
    keys(&options_of_process(arguments, variable))
}

/// All the options of such a JVM. A later one replaces an earlier one.
pub fn options_of_process(arguments: &[String], variable: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let of_variable = |name| words(&variable(name).unwrap_or_default());
    let sources = [
        of_variable("JAVA_TOOL_OPTIONS"),
        of_variable("JDK_JAVA_OPTIONS"),
        options(arguments),
        of_variable("_JAVA_OPTIONS"),
    ];
    sources.concat()
}

/// The JVM's own part of its arguments. What follows the class or the jar is the program's.
pub fn options(arguments: &[String]) -> Vec<String> {
    let mut options = Vec::new();
    let mut rest = arguments.iter();
    while let Some(word) = rest.next().filter(|word| word.starts_with(['-', '@'])) {
        if TAKE_A_VALUE.contains(&word.as_str()) {
            rest.next();
        }
        options.push(word.clone());
    }
    options
}

/// Quotes keep spaces, and a backslash means nothing.
pub(crate) fn words(value: &str) -> Vec<String> {
    shlex::split(&value.replace('\\', "\\\\")).unwrap_or_default()
}

/// A property that names a proxy's host.
struct HostProperty {
    name: &'static str,
    /// What stands before the host in the proxy's URL.
    scheme: &'static str,
    default_port: u16,
}

/// Each host is joined with its port. A later option replaces an earlier one.
pub fn keys(options: &[String]) -> Variables {
    let properties: HashMap<&str, &str> =
        options.iter().filter_map(|option| option.strip_prefix("-D")?.split_once('=')).collect();
    let [legacy, socks] = JAVA_FALLBACKS;
    let hosts = [
        HostProperty { name: Tool::Java.proxy_key(Scheme::Http), scheme: "", default_port: 80 },
        HostProperty { name: Tool::Java.proxy_key(Scheme::Https), scheme: "", default_port: 443 },
        HostProperty { name: legacy, scheme: "", default_port: 80 },
        HostProperty { name: socks, scheme: "socks5://", default_port: 1080 },
    ];
    let port_of = |name: &str| properties.get(name)?.parse::<u16>().ok().filter(|port| *port > 0);
    let mut keys = Vec::new();
    for HostProperty { name, scheme, default_port } in hosts {
        let Some(host) = properties.get(name).filter(|host| !host.is_empty()) else { continue };
        let host = match host.parse() {
            Ok(address) => Host::Address(address).bracketed(),
            // No host has a login in it, and a shell may have cut this one inside its password.
            Err(_) if host.contains('@') || (login::may_be_cut(host) && !host.starts_with('[')) => {
                login::MASK.to_owned()
            }
            Err(_) => (*host).to_owned(),
        };
        let mut port = port_of(&name.replace("Host", "Port"));
        if name != socks {
            port = port.or(port_of("proxyPort"));
        }
        keys.extend(Variable::key(Tool::Java, name, &format!("{scheme}{host}:{}", port.unwrap_or(default_port))));
    }
    for name in Tool::Java.list_key().into_iter().chain([JAVA_UNREAD_LIST]) {
        keys.extend(properties.get(name).and_then(|list| Variable::key(Tool::Java, name, list)));
    }
    keys.into_iter().collect()
}
