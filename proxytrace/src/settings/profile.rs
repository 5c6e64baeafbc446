//! The files that give a login shell its variables.

use super::{Files, Reader, pam, shell::Shell};
use crate::event::{Consumer, ConsumerKind, Settings, Syntax};

pub fn read(files: &dyn Files, home: &str) -> Settings {
    let consumer = Consumer { kind: ConsumerKind::Shell, name: "shell".to_owned(), root: None };
    let mut reader = Reader::new(files, Settings::new(consumer));
    let mut shell = Shell::default();
    shell.inherit("HOME", home);
    if let Some(file) = reader.read("/etc/environment") {
        let found = pam::parse(&file.text);
        found.iter().filter(|found| found.dropped.is_none()).for_each(|found| shell.inherit(&found.name, &found.value));
        reader.add(&file, Syntax::Pam, found);
    }
    shell.source(&mut reader, "/etc/profile");
    shell.source_profile_directory(&mut reader);
    let personal = [".bash_profile", ".bash_login", ".profile"].map(|name| format!("{home}/{name}"));
    let personal = personal.into_iter().find(|path| !matches!(files.read(path), Ok(None)));
    for path in ["/etc/bash.bashrc".to_owned(), "/etc/bashrc".to_owned()]
        .into_iter()
        .chain(personal)
        .chain([format!("{home}/.bashrc")])
    {
        shell.source(&mut reader, &path);
    }
    shell.finish(&mut reader);
    reader.settings.place_to_add = Some(("/etc/profile.d/proxy.sh".to_owned(), Syntax::Shell));
    reader.settings
}
