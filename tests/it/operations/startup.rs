//! A wrong setup is refused at the start.

use crate::support::assertions::assert_contains;
use crate::support::store::Store;

#[test]
fn a_server_or_worker_does_not_start_without_a_required_backend() {
    let store = Store::sqlite();
    for subcommand in ["serve", "worker"] {
        let error = store.run(&[subcommand, "--require-backend", "command"]).error();
        assert_contains(&error, "command backend is not available");
    }
}

#[test]
fn a_mistyped_folder_does_not_pass_for_an_empty_store() {
    let store = Store::sqlite();
    let copy = store.path("copy");
    for args in
        [&["backup", "--output", copy.to_str().unwrap()][..], &["token", "list"], &["clean", "--retention", "1d"]]
    {
        assert_contains(&store.run(args).error(), "there is no store at");
    }
    assert_eq!(store.folder.path().read_dir().unwrap().count(), 0);
}
