//! Finds what a shell, a script or `env` may do to a unit's variables before its program starts. None of it is
//! followed, so each such step is a problem.

use proxytrace_core::{catalog, event::Problem, proxy::Purpose, text::file_name};

use crate::settings::{SettingsBuilder, scripts, wrapper};

const NOT_FOLLOWED: &str = "it starts a unit with a proxy, and proxytrace does not follow scripts";
/// A file that is sourced may source others.
const MAX_DEPTH: usize = 4;

pub fn search(builder: &mut SettingsBuilder, unit: &str, command: &[String], program: &str) {
    let Some(first) = command.first().map(|word| wrapper::executable(word)) else { return };
    if file_name(first) == program {
        return;
    }
    let place = format!("the command of {unit}");
    search_text(builder, &place, &command.join(" "), 0);

    let is_shell = catalog::program(file_name(first)).is_shell;
    let mut flags = command[1..].iter().take_while(|word| word.starts_with('-'));
    if is_shell && flags.any(|flag| flag == "--login" || (!flag.starts_with("--") && flag.contains('l'))) {
        builder.report(Problem::new(&place, "it starts a login shell, whose profile may change the variables"));
    }
    let path = if is_shell { command[1..].iter().find(|word| !word.starts_with('-')) } else { None };
    let path = path.map_or(first, String::as_str);
    if !path.starts_with('/') || path.contains(char::is_whitespace) {
        return;
    }
    match builder.files.read(path) {
        Ok(Some(file)) if is_shell || file.text.starts_with("#!") => {
            scripts::report_proxies(builder, &file, NOT_FOLLOWED);
            search_text(builder, &file.path, &file.text, 0);
        }
        Ok(None) if path.ends_with(".sh") && !wrapper::names_daemon(command) => {
            builder.report(Problem::new(path, format!("it starts {unit}, and was not found")));
        }
        // A file that is too large to read is a binary, and no script.
        _ => {}
    }
}

/// Reports each command in the text that removes a proxy variable, or sources a file that has one.
fn search_text(builder: &mut SettingsBuilder, place: &str, text: &str, depth: usize) {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    for command in lines.flat_map(|line| line.split([';', '&', '|'])) {
        let words: Vec<&str> = command.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect();
        if removes_variable(&words) {
            builder.report(Problem::new(place, "it removes proxy variables, and proxytrace does not follow that"));
        }
        for pair in words.windows(2).filter(|pair| [".", "source"].contains(&pair[0]) && pair[1].starts_with('/')) {
            search_sourced(builder, pair[1], depth);
        }
    }
}

fn search_sourced(builder: &mut SettingsBuilder, path: &str, depth: usize) {
    let Some(file) = builder.read_structured(path) else { return builder.expect_in_bundle(path) };
    scripts::report_proxies(builder, &file, "a unit's script reads it, and proxytrace does not follow scripts");
    if depth < MAX_DEPTH {
        search_text(builder, &file.path, &file.text, depth + 1);
    }
}

fn removes_variable(words: &[&str]) -> bool {
    let is_proxy_variable = |word: &str| Purpose::of(word).is_some();
    let mut after_unset = words.iter().skip_while(|word| **word != "unset");
    let mut after_env = words.iter().skip_while(|word| file_name(word) != "env").skip(1);
    let is_removal = |word: &&str| {
        let name = word.trim_start_matches("--unset=").trim_start_matches("-u");
        ["-i", "-", "--ignore-environment"].contains(word) || is_proxy_variable(name)
    };
    after_unset.any(|word| is_proxy_variable(word))
        || after_env.by_ref().take_while(|word| !word.starts_with('/')).any(is_removal)
}
