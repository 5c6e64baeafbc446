//! Attaches a program to a cgroup by a link, which shares the hook and dies with this process.
//!
//! aya uses a link only if the kernel's version number is high enough. Otherwise it makes an attachment that evicts
//! other programs and outlives this process.

use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
};

const BPF_LINK_CREATE: u32 = 28;

/// The kernel's `enum bpf_attach_type`.
#[derive(Clone, Copy)]
pub enum Hook {
    Ingress = 0,
    Egress = 1,
    SockOps = 3,
}

pub fn attach(program: BorrowedFd, cgroup: BorrowedFd, hook: Hook) -> io::Result<OwnedFd> {
    create(program.as_raw_fd(), cgroup.as_raw_fd(), hook)
}

/// A kernel that has no links refuses the command before it checks the descriptors.
pub fn is_supported() -> bool {
    create(-1, -1, Hook::Ingress).is_err_and(|error| error.raw_os_error() == Some(libc::EBADF))
}

fn create(program: i32, cgroup: i32, hook: Hook) -> io::Result<OwnedFd> {
    let request = [program, cgroup, hook as i32];
    // SAFETY: `request` is the start of the command's `bpf_attr`, and the kernel takes the rest as zero.
    let link = unsafe { libc::syscall(libc::SYS_bpf, BPF_LINK_CREATE, &raw const request, size_of_val(&request)) };
    if link < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the call returned a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(link as i32) })
}
