//! Finds the program that a command really runs, behind a shell or another wrapper, and reads its flags.

use proxytrace_core::{
    catalog::{self, WRAPPERS},
    text::file_name,
};

/// The values of `--name=value` and `--name value`.
pub fn flag_values<'a>(arguments: &'a [String], flag: &'a str) -> impl Iterator<Item = &'a str> {
    arguments.iter().enumerate().filter_map(move |(index, argument)| {
        match argument.strip_prefix("--")?.strip_prefix(flag)? {
            "" => arguments.get(index + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        }
    })
}

/// The first word of a unit's command, without the signs that tell systemd how to run it.
pub fn executable(word: &str) -> &str {
    word.trim_start_matches(['-', '@', '+', '!', ':'])
}

/// The command of the cluster's daemon that this command starts, or else the command itself.
pub fn unwrapped(command: &[String]) -> Vec<String> {
    let Some(first) = command.first().map(|word| file_name(executable(word))) else {
        return Vec::new();
    };
    if let [_, run, application, ..] = command
        && first == "snap"
        && run == "run"
    {
        // A snap's runtime has its settings in files of the snap, which only a row of the catalog can name.
        let is_component = |name: &&str| is_daemon(name) && !catalog::is_runtime(name);
        return application.split('.').find(is_component).map_or(command.to_vec(), |name| vec![name.to_owned()]);
    }
    if catalog::program(first).is_shell {
        let script = command[1..].iter().skip_while(|word| !is_script_flag(word)).nth(1);
        return script.and_then(|script| in_script(script)).unwrap_or(command.to_vec());
    }
    in_words(command).unwrap_or(command).to_vec()
}

/// Whether the command itself names the daemon that it starts.
pub fn names_daemon(command: &[String]) -> bool {
    unwrapped(command).first().is_some_and(|first| is_daemon(file_name(first)))
}

fn is_daemon(name: &str) -> bool {
    catalog::program(name).is_daemon()
}

/// Such as `-c` or `-ec`.
fn is_script_flag(word: &str) -> bool {
    word.starts_with('-') && !word.starts_with("--") && word.ends_with('c')
}

fn in_script(script: &str) -> Option<Vec<String>> {
    let script = script.replace("\\\n", " ");
    script.split(['\n', ';']).rev().find_map(|line| {
        let words: Vec<String> = line.split_whitespace().map(|word| word.replace(['"', '\''], "")).collect();
        in_words(&words).map(<[String]>::to_vec)
    })
}

/// The words from the first daemon on that stands where a command does.
fn in_words(words: &[String]) -> Option<&[String]> {
    let mut is_command = true;
    for (index, word) in words.iter().enumerate() {
        let name = file_name(word);
        if is_command && !word.contains('=') && is_daemon(name) {
            return Some(&words[index..]);
        }
        let is_argument_of_wrapper =
            is_command && (word.starts_with('-') || word.contains('=') || word.parse::<i32>().is_ok());
        is_command = WRAPPERS.contains(&name) || is_argument_of_wrapper;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_daemon_is_found_only_where_it_is_run() {
        for (command, expected) in [
            ("/usr/bin/kubelet --a", "/usr/bin/kubelet --a"),
            ("/usr/local/bin/kubenswrapper /usr/bin/kubelet --a", "/usr/bin/kubelet --a"),
            ("/usr/bin/env A=b nice -n 5 k3s agent", "k3s agent"),
            ("bash -euxo pipefail -c 'sleep 1; exec hyperkube kube-scheduler --a'", "kube-scheduler --a"),
            ("sh -ec 'exec watch-termination --b=c -- hyperkube kube-apiserver --a'", "kube-apiserver --a"),
            ("/usr/bin/snap run kube-apiserver.daemon", "kube-apiserver"),
            ("sh -c 'pgrep kubelet'", "sh -c pgrep kubelet"),
            ("systemctl restart containerd", "systemctl restart containerd"),
            ("tar cf a /var/lib/etcd", "tar cf a /var/lib/etcd"),
        ] {
            assert_eq!(unwrapped(&shlex::split(command).unwrap()).join(" "), expected);
        }
    }
}
