//! Reads the files that give a login shell its variables, in the order of pam_env and bash: `/etc/environment`,
//! `/etc/profile`, `/etc/profile.d` and the user's own files.
//!
//! ```text
//! # /etc/profile.d/proxy.sh
//! export https_proxy=http://proxy.example:3128
//! ```

use proxytrace_core::event::{Consumer, ConsumerKind, Settings, Syntax};

use super::{Files, RawAssignment, SettingsBuilder, pam, scripts, shell::Shell, sysconfig, trust::FileVariables};

pub fn read(files: &dyn Files, home: &str) -> Settings {
    read_with_trust(files, home).0
}

pub fn read_with_trust(files: &dyn Files, home: &str) -> (Settings, FileVariables) {
    let mut builder = SettingsBuilder::new(files);
    let mut shell = Shell::default();
    shell.inherit("HOME", home);
    if let Some(file) = builder.read(pam::PATH) {
        let found = pam::parse(&file.text);
        for found in found.iter().filter(|found| found.dropped.is_none()) {
            shell.inherit(&found.name, &found.value);
        }
        builder.add(&file, Syntax::Pam, found);
    }
    read_sysconfig(&mut builder, &mut shell);
    shell.source(&mut builder, "/etc/profile");
    shell.source_profile_directory(&mut builder);
    let personal = [".bash_profile", ".bash_login", ".profile"].map(|name| format!("{home}/{name}"));
    let personal = personal.into_iter().find(|path| !matches!(files.read(path), Ok(None)));
    shell.source(&mut builder, "/etc/bash.bashrc");
    shell.source(&mut builder, "/etc/bashrc");
    if let Some(path) = personal {
        shell.source(&mut builder, &path);
    }
    shell.source(&mut builder, &format!("{home}/.bashrc"));
    shell.report_unread_profiles(&mut builder);
    shell.finish(&mut builder);
    // A login gets variables from these too. Nothing parses them, so a proxy in one is not understood.
    builder.read("/etc/security/pam_env.conf");
    builder.read(&format!("{home}/.pam_environment"));
    search_zsh_files(&mut builder, home);
    let trust = std::mem::take(&mut builder.trust);
    let settings = builder.finish(Consumer { kind: ConsumerKind::Shell, name: "shell".to_owned(), root: None });
    (Settings { place_to_add: Some(("/etc/profile.d/proxy.sh".to_owned(), Syntax::Shell)), ..settings }, trust)
}

fn search_zsh_files(builder: &mut SettingsBuilder, home: &str) {
    let Some(users) = builder.read_structured("/etc/passwd") else { return };
    let uses_zsh = |user: &str| user.contains(&format!(":{home}:")) && user.ends_with("/zsh");
    if !users.text.lines().any(uses_zsh) {
        return;
    }
    for name in ["zshenv", "zprofile", "zshrc", "zlogin"] {
        for path in [format!("/etc/{name}"), format!("/etc/zsh/{name}"), format!("{home}/.{name}")] {
            scripts::search(builder, &path, "it sets a proxy, and proxytrace follows only bash's files");
        }
    }
}

/// A login gets the lower-case spellings, and both spellings of the list.
fn read_sysconfig(builder: &mut SettingsBuilder, shell: &mut Shell) {
    let Some(sysconfig) = sysconfig::read(builder) else { return };
    let before = builder.assignments.len();
    for upper in sysconfig.found {
        let is_list = upper.name == "NO_PROXY";
        let lower = RawAssignment {
            name: upper.name.to_ascii_lowercase(),
            value: upper.value.clone(),
            derived: is_list,
            ..upper
        };
        if is_list {
            builder.add(&sysconfig.file, Syntax::Sysconfig, [upper]);
        }
        builder.add(&sysconfig.file, Syntax::Sysconfig, [lower]);
    }
    for line in &mut builder.assignments[before..] {
        if sysconfig.is_enabled {
            shell.inherit(line.variable.name(), line.variable.value());
        } else {
            line.cancel(sysconfig::SWITCHED_OFF);
        }
    }
}
