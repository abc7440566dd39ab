//! Lets a thread with long work make way for the one that serves the ports.

/// Since Linux 6.12, a thread that wakes takes the core at once from one with longer time slices. A low priority would
/// do that too, but would starve the work beside a build.
#[cfg(target_os = "linux")]
pub fn make_way_for_ports() {
    const SLICE_NANOS: u64 = 20_000_000;
    let attributes = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_policy: libc::SCHED_BATCH as u32,
        sched_flags: 0,
        sched_nice: rustix::process::getpriority_process(None).unwrap_or_default(),
        sched_priority: 0,
        sched_runtime: SLICE_NANOS,
        sched_deadline: 0,
        sched_period: 0,
    };
    // SAFETY: the kernel only reads `attributes`. If it refuses them, the thread runs as any other.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) };
}

#[cfg(not(target_os = "linux"))]
pub fn make_way_for_ports() {}
