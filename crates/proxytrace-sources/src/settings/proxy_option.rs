//! Tells whether a command line gives a program a proxy in an option.

use proxytrace_core::{catalog, proxy::Tool, text::file_name};

use super::mention::{self, is_list_name, is_variable};

/// How the options start that take further options from a file.
const FILE_OPTIONS: [&str; 2] = ["-K", "--config"];

/// Variables and exemptions do not count. `None` if the options cannot be seen, as those inside a script.
pub fn is_in(arguments: &[String]) -> Option<bool> {
    let line = arguments.join(" ");
    let words: Vec<&str> = line.split_whitespace().collect();
    if mention::is_in(&without_variables(&words)) {
        return Some(true);
    }
    let is_tool = |word: &&str| catalog::program(file_name(word)).tool.is_some_and(Tool::takes_proxy_argument);
    let hides_options = |word: &&str| word.contains(['$', '`']) || FILE_OPTIONS.iter().any(|own| word.starts_with(own));
    if words.iter().any(is_tool) && !words.iter().any(hides_options) { Some(false) } else { None }
}

fn without_variables(words: &[&str]) -> String {
    let mut kept = Vec::new();
    let mut previous = "";
    for word in words {
        let name = word.split('=').next().unwrap_or(word).trim_start_matches(['"', '\'']);
        // wget takes the keys of its file after `-e`, and they are spelled as variables.
        let sets_variable = is_variable(name) && previous != "-e";
        if !sets_variable && !is_list_name(name) {
            kept.push(*word);
        }
        previous = word;
    }
    kept.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_option_that_names_a_proxy_counts_in_a_command_line() {
        let is_in_line = |line: &str| is_in(&line.split(' ').map(str::to_owned).collect::<Vec<_>>());
        for line in [
            "/usr/bin/curl --proxy gw example.com",
            "sh -c curl -s '-x' 10.0.0.1:8000 example.com",
            "curl -#x 10.0.0.1:8000 example.com",
            "curl --noproxy a -x gw:8080 example.com",
            "wget -e https_proxy=gw:8080 example.com",
            "git -c http.proxy=10.0.0.1:80 clone a",
            "apt-get -o Acquire::http::Proxy=http://gw:8080 update",
            "npm --https-proxy=http://gw:8080 install",
            "pip install --proxy http://gw:8080 a",
        ] {
            assert_eq!(is_in_line(line), Some(true), "{line}");
        }
        for line in [
            "env https_proxy=http://proxy.corp.example:3128 NO_PROXY=a,b curl http://a:8080",
            "curl --noproxy a,b http://a:8080",
        ] {
            assert_eq!(is_in_line(line), Some(false), "{line}");
        }
        for line in
            ["kubeadm init --skip-phases=addon/kube-proxy", "bash -x install.sh", "curl -K a b", "sh -c curl $A b"]
        {
            assert_eq!(is_in_line(line), None, "{line}");
        }
    }
}
