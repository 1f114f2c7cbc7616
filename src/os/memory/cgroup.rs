//! The memory limits of the process's cgroup and its ancestors, in either version of cgroups.

use std::path::{Path, PathBuf};

use super::process::{Table, read_text};

/// What one version of cgroups calls things.
struct Version {
    filesystem: &'static str,
    /// The controller that marks the hierarchy. Version 2 has one hierarchy, marked by none.
    controller: &'static str,
    limit_file: &'static str,
    usage_file: &'static str,
    page_cache_keys: [&'static str; 2],
}

static VERSIONS: [Version; 2] = [
    Version {
        filesystem: "cgroup",
        controller: "memory",
        limit_file: "memory.limit_in_bytes",
        usage_file: "memory.usage_in_bytes",
        page_cache_keys: ["total_active_file", "total_inactive_file"],
    },
    Version {
        filesystem: "cgroup2",
        controller: "",
        limit_file: "memory.max",
        usage_file: "memory.current",
        page_cache_keys: ["active_file", "inactive_file"],
    },
];

/// Version 1 writes "no limit" as `i64::MAX` rounded down to a page.
const UNLIMITED: u64 = 1 << 62;

/// One cgroup that has a limit.
pub(super) struct Limit {
    pub(super) bytes: u64,
    folder: PathBuf,
    version: &'static Version,
}

impl Limit {
    /// The limit less what the cgroup holds and cannot drop.
    pub(super) fn headroom_bytes(&self) -> Option<u64> {
        let usage = read_number(&self.folder.join(self.version.usage_file))?;
        let stat = Table::read(self.folder.join("memory.stat"));
        let keys = self.version.page_cache_keys.iter();
        let page_cache = keys.filter_map(|key| stat.bytes(key)).sum();
        Some(self.bytes.saturating_sub(usage.saturating_sub(page_cache)))
    }
}

/// Every limit on this process. They are read afresh, since a process can be moved or resized.
pub(super) fn limits() -> Vec<Limit> {
    limits_of(
        &read_text("/proc/self/cgroup"),
        &read_text("/proc/self/mountinfo"),
    )
}

fn limits_of(memberships: &str, mounts: &str) -> Vec<Limit> {
    let mut limits = Vec::new();
    for version in &VERSIONS {
        if let Some((mount_point, group)) = version.locate(memberships, mounts) {
            let folders = group.ancestors().map(|group| mount_point.join(group));
            limits.extend(folders.filter_map(|folder| version.limit_in(folder)));
        }
    }
    limits
}

impl Version {
    /// Where the hierarchy is mounted, and the process's group below that. A container may mount
    /// only its own part of the hierarchy.
    fn locate<'a>(&self, memberships: &'a str, mounts: &'a str) -> Option<(&'a Path, &'a Path)> {
        let has_controller = |list: &str| list.split(',').any(|name| name == self.controller);
        let group = memberships.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            has_controller(controllers).then_some(Path::new(group))
        })?;
        mounts.lines().find_map(|line| {
            let (mount, source) = line.split_once(" - ")?;
            let (filesystem, options) = (source.split(' ').next()?, source.rsplit(' ').next()?);
            let mut paths = mount.split(' ').skip(3);
            let (root, mount_point) = (paths.next()?, paths.next()?);
            // systemd's unit names hold backslashes, which `mountinfo` alone escapes.
            let below_root = group.strip_prefix(root.replace(r"\134", r"\")).ok()?;
            let marked = self.controller.is_empty() || has_controller(options);
            (filesystem == self.filesystem && marked).then(|| (Path::new(mount_point), below_root))
        })
    }

    fn limit_in(&'static self, folder: PathBuf) -> Option<Limit> {
        let own = read_number(&folder.join(self.limit_file));
        // Version 1 also tells of ancestors that a container cannot see.
        let inherited = Table::read(folder.join("memory.stat")).bytes("hierarchical_memory_limit");
        let bytes = own.into_iter().chain(inherited).min()?;
        (bytes < UNLIMITED).then_some(Limit {
            bytes,
            folder,
            version: self,
        })
    }
}

fn read_number(path: &Path) -> Option<u64> {
    read_text(path).trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each limit and its headroom, given a hierarchy's files. `@` is the mount point.
    fn read(memberships: &str, mounts: &str, files: &[(&str, &str)]) -> Vec<(u64, Option<u64>)> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let mounts = mounts.replace('@', root.path().to_str().unwrap());
        let limits = limits_of(memberships, &mounts).into_iter();
        limits.map(|it| (it.bytes, it.headroom_bytes())).collect()
    }

    #[test]
    fn version_2_has_each_ancestor_and_leaves_out_page_cache() {
        let files = [
            ("pod/app/job/memory.max", "max\n"),
            ("pod/app/memory.max", "900\n"),
            ("pod/app/memory.current", "950\n"),
            ("pod/memory.max", "800\n"),
            ("pod/memory.current", "700\n"),
            ("pod/memory.stat", "inactive_file 200\nactive_file 100\n"),
        ];
        let mounts = "35 24 0:30 / @ rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n";
        let limits = read("0::/pod/app/job\n", mounts, &files);
        assert_eq!(limits, [(900, Some(0)), (800, Some(400))]);
    }

    #[test]
    fn version_1_in_a_container_sees_a_hidden_ancestor() {
        let stat = "hierarchical_memory_limit 500\ninactive_file 1\ntotal_inactive_file 50\n";
        let files = [
            ("memory.limit_in_bytes", "9223372036854771712\n"),
            ("memory.usage_in_bytes", "200\n"),
            ("memory.stat", stat),
        ];
        let memberships = "5:cpu:/box\\x2d1\n4:memory:/box\\x2d1\n0::/\n";
        let mounts = "37 36 0:33 /box\\134x2d1 @/cpu rw - cgroup cgroup rw,cpu\n\
                      40 36 0:36 /box\\134x2d1 @ rw - cgroup cgroup rw,memory\n";
        assert_eq!(read(memberships, mounts, &files), [(500, Some(350))]);
        assert_eq!(read(memberships, mounts, &files[..2]), []);
    }
}
