//! Account settings across restarts, nodes and backups.

use lazulite_server::{Account, AccountSettings, Config, Options, backup};
use lazulite_store::{Clock, Error, KeyRange, Partition, Store, Txn, View};

use crate::backup::download;
use crate::blob::put;
use crate::records::TOKEN;
use crate::support::{Rig, Setup, account};

const CUSTOM_SETTINGS: AccountSettings =
    AccountSettings { versioning: true, premium: true, container_retention_days: Some(3), rehydration_seconds: 5 };
/// The first byte of the key of a settings record.
const RECORD_KIND: u8 = 0x13;

fn create_store() -> Store {
    Store::memory(1 << 30, Clock::default())
}

fn build_custom_account() -> Account {
    Account {
        versioning: Some(true),
        premium: Some(true),
        container_retention_days: Some(3),
        rehydration_seconds: Some(5),
        ..account()
    }
}

pub async fn start_node(store: &Store, account: Account) -> Rig {
    let config = Config { accounts: vec![account], bearer: None };
    let options = Options { console_token: Some(TOKEN.into()), ..Options::default() };
    Rig::with(Setup { config, options, store: Some(store.clone()), ..Setup::default() }).await
}

pub fn get_settings(rig: &Rig) -> AccountSettings {
    rig.server.get_account_settings("test").unwrap()
}

/// Leaves `store` as format 1 would have.
async fn delete_record(store: &Store) {
    let find_record = |view: &dyn View| view.scan(KeyRange::prefix(vec![RECORD_KIND])).next().unwrap();
    let (key, _) = store.read(|_| {}, find_record).await.unwrap();
    let partition = Partition::new(&key);
    let delete = move |txn: &mut Txn| {
        txn.delete(key.clone());
        Ok::<_, Error>(())
    };
    store.write(partition, |_| {}, delete).await.unwrap();
}

#[tokio::test]
async fn restart_without_settings_keeps_them_in_effect() {
    let store = create_store();
    start_node(&store, build_custom_account()).await;
    let rig = start_node(&store, account()).await;
    assert_eq!(get_settings(&rig), CUSTOM_SETTINGS);

    for text in ["old", "new"] {
        put(&rig, "a", text).ok().await;
    }
    assert_eq!(rig.blob("GET box?restype=container&comp=list&include=versions").ok().await.all("VersionId").len(), 2);
    rig.blob("DELETE box?restype=container").ok().await;
    assert_eq!(rig.blob("GET ?comp=list&include=deleted").ok().await.all("Name"), ["box"]);
    assert_eq!(rig.blob("GET ?restype=account&comp=properties").ok().await.header("x-ms-sku-name"), "Premium_LRS");
}

#[tokio::test]
async fn restart_with_one_setting_changes_only_that_one() {
    let cases = [
        (Account { versioning: Some(false), ..account() }, AccountSettings { versioning: false, ..CUSTOM_SETTINGS }),
        (Account { premium: Some(false), ..account() }, AccountSettings { premium: false, ..CUSTOM_SETTINGS }),
        (
            Account { container_retention_days: Some(0), ..account() },
            AccountSettings { container_retention_days: None, ..CUSTOM_SETTINGS },
        ),
        (
            Account { rehydration_seconds: Some(0), ..account() },
            AccountSettings { rehydration_seconds: 0, ..CUSTOM_SETTINGS },
        ),
    ];
    for (changed_account, expected) in cases {
        let store = create_store();
        put(&start_node(&store, build_custom_account()).await, "a", "versioned").ok().await;
        assert_eq!(get_settings(&start_node(&store, changed_account).await), expected);
        assert_eq!(get_settings(&start_node(&store, account()).await), expected);
    }
}

#[tokio::test]
async fn running_node_after_another_changes_settings_follows_the_record() {
    let store = create_store();
    let earlier_node = start_node(&store, Account { versioning: Some(false), ..account() }).await;
    start_node(&store, build_custom_account()).await;
    earlier_node.server.keep_up_once().await.unwrap();
    assert_eq!(get_settings(&earlier_node), CUSTOM_SETTINGS);
    assert_ne!(put(&earlier_node, "a", "text").ok().await.header("x-ms-version-id"), "");
}

#[tokio::test]
async fn restore_without_configuration_keeps_settings() {
    let archive = download(&start_node(&create_store(), build_custom_account()).await).await;
    let store = create_store();
    backup::restore(&archive[..], &store).await.unwrap();
    assert_eq!(get_settings(&start_node(&store, account()).await), CUSTOM_SETTINGS);
}

#[tokio::test]
async fn start_without_record_infers_versioning_from_a_version_id() {
    for versioning in [false, true] {
        let store = create_store();
        put(&start_node(&store, Account { versioning: Some(versioning), ..account() }).await, "a", "text").ok().await;
        delete_record(&store).await;
        let expected = AccountSettings { versioning, ..AccountSettings::default() };
        assert_eq!(get_settings(&start_node(&store, account()).await), expected);
    }
}
