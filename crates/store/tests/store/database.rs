//! A new database on the PostgreSQL of `scripts/with-cluster`. The server's tests use this file too.

use lazulite_store::{Cluster, GRACE};
use tokio_postgres::NoTls;

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run this test under scripts/with-cluster"))
}

pub async fn execute(url: &str, statement: &str) {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute(statement).await.unwrap();
}

pub async fn empty_cluster() -> Cluster {
    let (url, name) = (variable("LAZULITE_DATABASE"), format!("test_{}", fastrand::u64(..)));
    execute(&url, &format!("CREATE DATABASE {name}")).await;
    Cluster {
        database: format!("{}/{name}", url.rsplit_once('/').unwrap().0),
        blob_store: variable("LAZULITE_BLOB_STORE"),
        variables: std::env::vars().collect(),
        gc_delay: GRACE,
        allow_fsync_off: false,
    }
}
