//! The programs that the lab puts on its node.

use std::{
    collections::BTreeSet,
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// `target/debug` or `target/release`.
fn build_directory() -> PathBuf {
    let own = env::current_exe().unwrap();
    own.ancestors().skip(1).find(|directory| !directory.ends_with("deps")).unwrap().to_owned()
}

/// `$PROXYTRACE`, or the one that was built with the tests.
pub fn proxytrace() -> PathBuf {
    let path = env::var_os("PROXYTRACE").map_or_else(|| build_directory().join("proxytrace"), PathBuf::from);
    path.canonicalize()
        .unwrap_or_else(|_| panic!("{} is missing: run the tests with `cargo xtask test`", path.display()))
}

pub fn go_client() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut version = DefaultHasher::new();
        let folder = repository().join("tests/lab/client");
        let sources: BTreeSet<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        for source in sources {
            fs::read(source).unwrap().hash(&mut version);
        }
        let path = build_directory().join(format!("goclient-{:x}", version.finish()));
        if !path.exists() {
            let mut go = Command::new("go");
            go.args(["build", "-buildvcs=false", "-ldflags=-s -w", "-o"]).arg(&path).current_dir(folder);
            let status = go.env("CGO_ENABLED", "0").env("GOCACHE", build_directory().join("go-cache")).status();
            assert!(
                status.is_ok_and(|status| status.success()),
                "cannot build the Go client: `cargo xtask test` installs Go"
            );
        }
        path
    });
    &BUILT
}
