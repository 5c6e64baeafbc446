//! File operations that differ by platform: only Unix has named pipes, devices, owners and modes.

pub use system::*;

#[cfg(unix)]
mod system {
    use std::{
        fs::{self, File, OpenOptions},
        io,
        os::unix::fs::{FileTypeExt, OpenOptionsExt},
        path::Path,
    };

    use rustix::fs::OFlags;

    pub fn is_pipe(path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|status| status.file_type().is_fifo())
    }

    pub fn is_device(path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|status| status.file_type().is_char_device())
    }

    /// Opens a pipe without waiting, and fails if it has no reader. A pipe is opened early where that is possible,
    /// because `/dev/stdout` means something else once COMMAND runs.
    pub fn open_pipe(path: &Path) -> io::Result<File> {
        let file = OpenOptions::new().write(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)?;
        rustix::io::ioctl_fionbio(&file, false)?;
        Ok(file)
    }

    pub fn create_private(path: &Path) -> io::Result<File> {
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
        give_to_invoker(&file);
        Ok(file)
    }

    /// Makes the user who called sudo the owner, so that they can read the file and attach it to a bug report.
    pub fn give_to_invoker(file: &File) {
        let invoker = |name| std::env::var(name).ok().and_then(|id| id.parse().ok());
        let _ = std::os::unix::fs::fchown(file, invoker("SUDO_UID"), invoker("SUDO_GID"));
    }
}

#[cfg(not(unix))]
mod system {
    use std::{fs::File, io, path::Path};

    pub fn is_pipe(_: &Path) -> bool {
        false
    }

    pub fn is_device(_: &Path) -> bool {
        false
    }

    pub fn open_pipe(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn create_private(path: &Path) -> io::Result<File> {
        File::create_new(path)
    }
}
