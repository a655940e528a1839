//! The user who has run us through sudo, whose files and programs must not become root's.

use std::env;
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{fchown, lchown};
use std::path::Path;
use std::process::{Child, Command};

use nix::unistd::{Uid, User, geteuid, getgrouplist};
use rustix::process::{Gid, Uid as RawUid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

pub struct Invoker {
    uid: u32,
    gid: u32,
    /// A user need not be in the system's list.
    pub user: Option<User>,
}

impl Invoker {
    /// `None` if we are not root, or root itself has run us.
    pub fn find() -> Option<Self> {
        let number = |name| env::var(name).ok()?.parse::<u32>().ok().filter(|&id| id != u32::MAX);
        let by_name = || Some(User::from_name(&env::var("DOAS_USER").ok()?).ok()??.uid.as_raw());
        let uid = number("SUDO_UID")
            .or(number("PKEXEC_UID"))
            .or_else(by_name)
            .filter(|&uid| uid != 0 && geteuid().is_root())?;
        let user = User::from_uid(Uid::from_raw(uid)).ok().flatten();
        Some(Self { uid, gid: number("SUDO_GID").or(user.as_ref().map(|user| user.gid.as_raw())).unwrap_or(uid), user })
    }

    /// Some file systems have no owners, which is no reason to fail.
    pub fn give(&self, file: &File) {
        let _ = fchown(file, Some(self.uid), Some(self.gid));
    }

    /// A folder that we have made, and the files in it.
    pub fn give_folder(&self, folder: &Path) {
        let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        files.chain([folder.into()]).for_each(|path| _ = lchown(path, Some(self.uid), Some(self.gid)));
    }

    /// What sudo has changed or dropped, of the variables that a program needs to be at home.
    pub fn variables(&self) -> Vec<(&'static str, std::ffi::OsString)> {
        let runtime = format!("/run/user/{}", self.uid);
        let runtime = (env::var_os("XDG_RUNTIME_DIR").is_none() && Path::new(&runtime).is_dir())
            .then(|| ("XDG_RUNTIME_DIR", runtime.into()));
        let own = |user: &User| {
            [("HOME", user.dir.clone().into()), ("USER", (&user.name).into()), ("LOGNAME", (&user.name).into())]
        };
        self.user.iter().flat_map(own).chain(runtime).collect()
    }

    /// In Linux each thread has ids of its own, and a child gets those of the thread that starts it.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let listed =
            self.user.as_ref().and_then(|user| getgrouplist(&CString::new(&*user.name).ok()?, self.gid.into()).ok());
        let groups = Vec::from_iter(listed.iter().flatten().map(|group| Gid::from_raw(group.as_raw())));
        let (uid, gid) = (RawUid::from_raw(self.uid), Gid::from_raw(self.gid));
        let spawn = || {
            set_thread_groups(&groups)?;
            set_thread_res_gid(gid, gid, gid)?;
            set_thread_res_uid(uid, uid, uid)?;
            command.envs(self.variables()).spawn()
        };
        std::thread::scope(|scope| scope.spawn(spawn).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
