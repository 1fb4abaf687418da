//! The flags that say which account to use and where its jobs are kept, shared by the commands that are clients.

use lazulite_client::{Account, Identity};
use lazulite_wire::{Service, names};
use lazulite_worker::Names;

const LOCAL_SERVER: &str = "UseDevelopmentStorage=true";

#[derive(clap::Args)]
#[command(next_help_heading = "Account")]
pub struct ConnectionArgs {
    /// The account, with its key or a SAS [default: the local server]
    #[arg(long, value_name = "STRING", env = "AZURE_STORAGE_CONNECTION_STRING", hide_env_values = true)]
    connection_string: Option<String>,

    /// Sign in to Entra ID with azure-cli, client-secret, managed-identity or workload-identity. The connection string
    /// then needs only AccountName=NAME
    #[arg(long, value_name = "KIND", env = "LAZULITE_CREDENTIAL", requires = "connection_string")]
    credential: Option<Identity>,
}

impl ConnectionArgs {
    pub fn connect(&self) -> lazulite_client::Result<Account> {
        Account::connect(self.connection_string.as_deref().unwrap_or(LOCAL_SERVER), self.credential)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Account")]
pub struct NameArgs {
    /// The queue of jobs. Failed ones go to NAME-poison [default: chart-jobs]
    #[arg(long, value_name = "NAME")]
    pub queue: Option<String>,

    /// The table with a row for each job. NAMEIndex lists them
    #[arg(long, value_name = "NAME", default_value_t = Names::default().table)]
    jobs_table: String,

    /// The container for submitted data and long messages
    #[arg(long, value_name = "NAME", default_value_t = Names::default().data_container)]
    data_container: String,
}

impl NameArgs {
    pub fn names(&self) -> Names {
        let queue = self.queue.clone().unwrap_or(Names::default().queue);
        Names { queue, table: self.jobs_table.clone(), data_container: self.data_container.clone() }
    }
}

#[derive(clap::Args)]
pub struct ContainerArgs {
    /// Let messages name blobs in this container as $blob, which is deleted, or output.blob, which is overwritten. The
    /// data and chart containers are always allowed. May be repeated
    #[arg(long = "allow-container", value_name = "NAME", value_parser = parse_container_name)]
    pub allowed_containers: Vec<String>,
}

fn parse_container_name(name: &str) -> Result<String, &'static str> {
    let expected = "expected a container name of 3 to 63 lower-case letters, digits and single inner hyphens";
    names::check(Service::Blob, name).map(|()| name.to_owned()).map_err(|_| expected)
}
