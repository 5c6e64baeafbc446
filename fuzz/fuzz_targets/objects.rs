//! Kubernetes objects and env files, through judging to every format. The input may refer to the Secret `planted`.
#![no_main]

use std::fs;

use proxytrace_core::event::Overrides;
use proxytrace_fuzz::{PASSWORD, check_report, has_password, planted_url};
use proxytrace_judge::judge;
use proxytrace_sources::objects::Objects;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if has_password(bytes) {
        return;
    }
    let secret = serde_json::json!({
        "kind": "Secret",
        "metadata": {"name": "planted"},
        "stringData": {"password": PASSWORD, "HTTPS_PROXY": planted_url()},
    })
    .to_string();
    check_as_file(bytes, &secret);
    if let Ok(text) = str::from_utf8(bytes) {
        check_as_api_answer(text, &secret);
    }
});

/// The file's name has no ending, so its content decides whether it is an env file.
fn check_as_file(bytes: &[u8], secret: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mut objects = Objects::new("fuzz");
    for (name, content) in [("secret.json", secret.as_bytes()), ("input", bytes)] {
        let path = folder.path().join(name);
        fs::write(&path, content).unwrap();
        if let Err(error) = objects.add_path(&path) {
            assert_eq!(name, "input", "{error:#}");
            return;
        }
    }
    finish_and_check(objects);
}

fn check_as_api_answer(text: &str, secret: &str) {
    let mut objects = Objects::new("fuzz");
    objects.add_answer(secret, "Secret").unwrap();
    if objects.add_answer(text, "Pod").is_ok() {
        finish_and_check(objects);
    }
}

fn finish_and_check(objects: Objects) {
    let read = objects.finish(Overrides::default()).expect("the Secret is an object");
    check_report(&judge::objects(read));
}
