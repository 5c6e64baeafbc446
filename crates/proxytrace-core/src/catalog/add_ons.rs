//! The programs that ignore the proxy variables, each with its own setting. The rows are in `add_ons.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::text::file_name;

/// One row. The file says what each key means.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddOn {
    pub name: String,
    pub title: String,
    #[serde(default)]
    executables: Vec<String>,
    #[serde(default)]
    go_packages: Vec<String>,
    #[serde(default)]
    arguments: Vec<String>,
    pub ignores_for: Option<String>,
    pub below: Option<String>,
    pub setting: Option<String>,
    pub source: String,
}

#[derive(Deserialize)]
struct Table {
    add_ons: Vec<AddOn>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    // The file is a part of the program, and its tests read it.
    toml::from_str(include_str!("add_ons.toml")).unwrap_or_else(|problem| panic!("add_ons.toml is broken: {problem}"))
});

impl AddOn {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        TABLE.add_ons.iter()
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|add_on| add_on.name == name)
    }

    /// The program in a file with this name and, if it is a Go program, this main package.
    pub fn of_executable(name: &str, go_package: Option<&str>) -> Option<&'static Self> {
        let has_package = |add_on: &&Self| add_on.go_packages.iter().any(|own| Some(own.as_str()) == go_package);
        Self::all()
            .find(has_package)
            .or_else(|| Self::all().find(|add_on| add_on.executables.iter().any(|own| own == name)))
    }

    /// The program that an interpreter runs with these arguments.
    pub fn of_arguments(arguments: &[String]) -> Option<&'static Self> {
        let is_given = |own: &String| arguments.iter().any(|word| word == own || file_name(word) == own);
        Self::all().find(|add_on| add_on.arguments.iter().any(is_given))
    }

    /// Whether every release ignores the variables, for all of its requests.
    pub fn always_ignores(&self) -> bool {
        self.ignores_for.is_none() && self.below.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_is_found_by_each_of_its_signs() {
        assert!(AddOn::all().count() >= 25);
        for add_on in AddOn::all() {
            let by_file = add_on.executables.iter().map(|name| AddOn::of_executable(name, None));
            let by_package = add_on.go_packages.iter().map(|package| AddOn::of_executable("main", Some(package)));
            let by_argument = add_on.arguments.iter().map(|word| AddOn::of_arguments(std::slice::from_ref(word)));
            let found: Vec<_> = by_file.chain(by_package).chain(by_argument).collect();
            assert!(!found.is_empty() && !add_on.source.is_empty(), "{}", add_on.name);
            assert!(found.iter().all(|found| found.is_some_and(|found| found.name == add_on.name)), "{}", add_on.name);
        }
    }
}
