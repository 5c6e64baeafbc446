//! Lists the files in `clients/`, so that a new one needs no line of Rust.

use std::{env, error::Error, fmt::Write, fs, path::Path};

#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=clients");
    let mut names = Vec::new();
    for entry in fs::read_dir("clients")? {
        names.push(entry?.file_name().display().to_string());
    }
    names.retain(|name| name.ends_with(".toml"));
    names.sort();
    let mut list = String::new();
    for name in names {
        writeln!(list, r#"("{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/clients/{name}"))),"#)?;
    }
    fs::write(Path::new(&env::var("OUT_DIR")?).join("clients.rs"), format!("&[\n{list}]"))?;
    Ok(())
}
