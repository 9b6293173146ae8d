use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use keelson::{Disk, DiskFile};

use super::*;
use crate::harness::{Watch, simulate};

/// Everything that `experiment` returns in many tries, each on a new disk.
fn outcomes<T: Ord + Send>(experiment: fn(&SimDisk, &dyn Disk) -> T) -> BTreeSet<T> {
    let mut outcomes = BTreeSet::new();
    let report = simulate(0, Watch::default(), || async {
        for _ in 0..400 {
            let disk = SimDisk::default();
            outcomes.insert(experiment(&disk, &*disk.mount(|| ())));
        }
    });
    assert!(report.failure.is_none(), "{:?}", report.failure);
    outcomes
}

fn durable_file(mount: &dyn Disk, name: &str, content: &[u8]) -> Box<dyn DiskFile> {
    let mut file = mount.create(Path::new(name)).unwrap();
    file.write_at(0, content).unwrap();
    file.sync().unwrap();
    mount.sync_folder(Path::new("/")).unwrap();
    file
}

fn read(disk: &SimDisk, name: &str) -> Option<Vec<u8>> {
    disk.mount(|| ()).map(Path::new(name)).ok().map(Vec::from)
}

#[test]
fn a_power_cut_spares_synced_bytes_and_does_anything_to_the_rest() {
    let seen = outcomes(|disk, mount| {
        let mut file = durable_file(mount, "/log", &[1; 100]);
        file.write_at(100, &[2; 412]).unwrap();
        file.write_at(512, &[3; 512]).unwrap();
        disk.crash(Crash::PowerCut);
        let content = read(disk, "/log").unwrap();
        assert_eq!(content[..100], [1; 100]);
        assert!(content.len() <= 1024);
        let first = content.get(100..512).unwrap_or_default();
        match (first == [2; 412], content.ends_with(&[3; 512])) {
            (true, true) => "whole",
            (false, true) => "reordered",
            _ if content.len() == 100 => "lost",
            _ if content.iter().any(|byte| *byte > 3) => "garbled",
            _ if first == [0; 412] => "zeroed",
            _ => "torn",
        }
    });
    assert_eq!(seen, ["whole", "reordered", "lost", "garbled", "zeroed", "torn"].into());
}

#[test]
fn a_kill_keeps_the_cache_but_does_not_sync_it() {
    let survived = outcomes(|disk, mount| {
        durable_file(mount, "/log", b"old").write_at(3, b"new").unwrap();
        disk.crash(Crash::Kill);
        assert_eq!(read(disk, "/log").unwrap(), b"oldnew");
        disk.crash(Crash::PowerCut);
        read(disk, "/log").unwrap() == b"oldnew"
    });
    assert_eq!(survived, [false, true].into());
}

#[test]
fn unsynced_names_are_kept_or_undone_one_by_one() {
    let seen = outcomes(|disk, mount| {
        durable_file(mount, "/removed", b"");
        mount.remove_file(Path::new("/removed")).unwrap();
        mount.create(Path::new("/created")).unwrap().sync().unwrap();
        mount.create_folder(Path::new("/folder")).unwrap();
        mount.sync_folder(Path::new("/folder")).unwrap();
        disk.crash(Crash::PowerCut);
        BTreeSet::from_iter(disk.mount(|| ()).list(Path::new("/")).unwrap())
    });
    assert_eq!(seen.len(), 8, "{seen:?}");
}

#[test]
fn a_rename_is_never_half_done() {
    let seen = outcomes(|disk, mount| {
        durable_file(mount, "/state", b"old");
        durable_file(mount, "/draft", b"new");
        mount.rename(Path::new("/draft"), Path::new("/state")).unwrap();
        disk.crash(Crash::PowerCut);
        (read(disk, "/state").unwrap(), read(disk, "/draft"))
    });
    assert_eq!(seen, [(b"old".to_vec(), Some(b"new".to_vec())), (b"new".to_vec(), None)].into());
}

#[test]
fn a_removed_folder_may_come_back_without_its_files() {
    let seen = outcomes(|disk, mount| {
        mount.create_folder(Path::new("/shard")).unwrap();
        durable_file(mount, "/shard/commit", b"");
        mount.sync_folder(Path::new("/shard")).unwrap();
        mount.remove_folder(Path::new("/shard")).unwrap();
        disk.crash(Crash::PowerCut);
        disk.mount(|| ()).list(Path::new("/shard")).ok().map(|names| names.len())
    });
    assert_eq!(seen, [None, Some(0), Some(1)].into());
}

#[test]
fn a_failed_sync_loses_bytes_that_stay_readable() {
    let survived = outcomes(|disk, mount| {
        let mut file = durable_file(mount, "/log", b"old");
        file.write_at(3, b"new").unwrap();
        disk.inject(DiskFault::FailedSyncs { one_in: 1 });
        file.sync().unwrap_err();
        disk.heal();
        file.sync().unwrap();
        assert_eq!(read(disk, "/log").unwrap(), b"oldnew");
        disk.crash(Crash::PowerCut);
        read(disk, "/log").unwrap() == b"oldnew"
    });
    assert_eq!(survived, [false, true].into());
}

#[test]
fn a_failed_write_leaves_any_part_of_its_bytes() {
    let lengths = outcomes(|disk, mount| {
        let mut file = durable_file(mount, "/log", b"");
        disk.inject(DiskFault::Errors { one_in: 1 });
        file.write_at(0, b"abc").unwrap_err();
        disk.used_bytes()
    });
    assert_eq!(lengths, [0, 1, 2, 3].into());
}

#[test]
fn a_full_disk_takes_what_fits_until_a_file_is_removed() {
    outcomes(|disk, mount| {
        durable_file(mount, "/merge", &[0; 6]);
        let mut log = durable_file(mount, "/log", b"");
        disk.inject(DiskFault::Full { capacity: 8 });
        assert_eq!(log.write_at(0, b"abcd").unwrap_err().kind(), ErrorKind::StorageFull);
        assert_eq!(disk.used_bytes(), 8);
        mount.remove_file(Path::new("/merge")).unwrap();
        log.write_at(2, b"cd").unwrap();
        assert_eq!(read(disk, "/log").unwrap(), b"abcd");
    });
}

#[test]
fn a_crash_at_a_call_kills_the_process_and_fences_its_handles() {
    outcomes(|disk, _| {
        let killed = Arc::new(AtomicBool::new(false));
        let mount = disk.mount({
            let killed = killed.clone();
            move || killed.store(true, Ordering::Relaxed)
        });
        let old_lock = mount.lock(Path::new("/lock")).unwrap();
        let mut file = durable_file(&*mount, "/log", b"");
        disk.inject(DiskFault::CrashAfter { calls: 1, crash: Crash::Kill });
        file.write_at(0, b"a").unwrap();
        assert!(!killed.load(Ordering::Relaxed));
        file.write_at(1, b"b").unwrap_err();
        assert!(killed.load(Ordering::Relaxed));
        mount.remove_file(Path::new("/log")).unwrap_err();
        assert_eq!(read(disk, "/log").unwrap(), b"a");

        let successor = disk.mount(|| ());
        let _lock = successor.lock(Path::new("/lock")).unwrap();
        drop(old_lock);
        let refused = successor.lock(Path::new("/lock")).err().unwrap();
        assert_eq!(refused.kind(), ErrorKind::WouldBlock);
    });
}

#[test]
fn a_flip_changes_one_bit_for_good() {
    let seen = outcomes(|disk, mount| {
        durable_file(mount, "/segment", &[0]);
        disk.flip_a_bit();
        disk.crash(Crash::PowerCut);
        read(disk, "/segment").unwrap()[0]
    });
    assert_eq!(seen, [1, 2, 4, 8, 16, 32, 64, 128].into());
}

#[test]
fn a_flipped_bit_is_restored_unless_it_has_been_overwritten() {
    let seen = outcomes(|disk, mount| {
        let mut file = durable_file(mount, "/segment", &[0, 0]);
        disk.flip_a_bit();
        file.write_at(0, &[7]).unwrap();
        disk.restore_bits();
        read(disk, "/segment").unwrap().to_vec()
    });
    assert_eq!(seen, [vec![7, 0]].into());
}
