//! Writes an OCI image archive of one layer, without a container engine.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use xshell::{Shell, cmd};

/// The same files give the same archive.
pub const REPRODUCIBLE: [&str; 5] = ["--sort=name", "--mtime=@0", "--owner=0", "--group=0", "--numeric-owner"];

pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

pub fn write(
    shell: &Shell,
    files: &Path,
    name: &str,
    architecture: &str,
    entrypoint: &[&str],
    archive: &Path,
) -> Result<()> {
    let layout = shell.create_temp_dir()?;
    let layout = layout.path();
    let blob = |kind: &str, bytes: &[u8]| -> Result<Value> {
        shell.write_file(layout.join("blobs/sha256").join(sha256(bytes)), bytes)?;
        Ok(
            json!({"mediaType": format!("application/vnd.oci.image.{kind}"), "digest": format!("sha256:{}", sha256(bytes)), "size": bytes.len()}),
        )
    };
    let layer = blob("layer.v1.tar", &cmd!(shell, "tar -c {REPRODUCIBLE...} -C {files} .").output()?.stdout)?;
    let config = json!({
        "os": "linux",
        "architecture": architecture,
        "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"], "Entrypoint": entrypoint},
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
    });
    let config = blob("config.v1+json", config.to_string().as_bytes())?;
    let manifest = json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "config": config, "layers": [layer]});
    let mut manifest = blob("manifest.v1+json", manifest.to_string().as_bytes())?;
    manifest["platform"] = json!({"os": "linux", "architecture": architecture});
    manifest["annotations"] =
        json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name.rsplit(':').next()});
    shell.write_file(layout.join("index.json"), json!({"schemaVersion": 2, "manifests": [manifest]}).to_string())?;
    shell.write_file(layout.join("oci-layout"), r#"{"imageLayoutVersion":"1.0.0"}"#)?;
    Ok(cmd!(shell, "tar -cf {archive} {REPRODUCIBLE...} -C {layout} oci-layout index.json blobs").quiet().run()?)
}
