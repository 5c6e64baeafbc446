//! `proxytrace generate`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::{
    args::{Artifact, Cli},
    output::Stream,
};

pub fn run(artifact: Artifact) -> Result<u8> {
    let mut command = Cli::command();
    let mut bytes = Vec::new();
    match artifact {
        Artifact::Bash => clap_complete::generate(Shell::Bash, &mut command, "proxytrace", &mut bytes),
        Artifact::Zsh => clap_complete::generate(Shell::Zsh, &mut command, "proxytrace", &mut bytes),
        Artifact::Fish => clap_complete::generate(Shell::Fish, &mut command, "proxytrace", &mut bytes),
        Artifact::Man => clap_mangen::Man::new(command).render(&mut bytes)?,
        Artifact::Schema => bytes = proxytrace_judge::trace::schema().into_bytes(),
    }
    Stream::Stdout.deliver(&String::from_utf8(bytes)?)?;
    Ok(0)
}
