//! The `verfed` command.

use std::process::ExitCode;

/// An allocator that keeps freed memory. Training frees and takes megabytes for each chunk, which glibc would
/// hand back to the kernel each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    verfed::internal::command(std::env::args_os()).into()
}
