//! Unit files, environment files, shell profiles, `daemon.json` and manifests.
#![no_main]

use proxytrace_core::event::Problem;
use proxytrace_sources::settings::{File, Files, Listing, manifest, profile, systemd};

struct Everywhere<'a>(&'a str);

impl Files for Everywhere<'_> {
    fn read(&self, path: &str) -> Result<Option<File>, Problem> {
        let paths = [
            "/etc/profile",
            "/etc/environment",
            "/etc/default/k3s",
            "/etc/systemd/system/docker.service",
            "/etc/docker/daemon.json",
            "/pods/a",
        ];
        Ok(paths.contains(&path).then(|| File::new(path, self.0, 0)))
    }

    fn list(&self, directory: &str) -> Listing {
        Listing::new(if directory == "/pods" { vec!["a".to_owned()] } else { Vec::new() }, None)
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let files = Everywhere(text);
    let units = ["k3s.service", "docker.service"].map(|unit| systemd::read(&files, unit, None).settings);
    let manifests = manifest::read_all(&files, "/pods", None).into_iter().flatten().map(|manifest| manifest.settings);
    for settings in manifests.chain(units).chain([profile::read(&files, "/root")]) {
        assert!(settings.assignments.iter().all(|line| line.line >= 1 && line.column >= 1));
    }
});
