//! Why a chart could not be drawn. Every error comes from the job itself, so trying again cannot help.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The spec is outside the subset, or does not suit the columns. The message starts with the path of a key.
    #[error("{0}")]
    Spec(String),
    /// A column cannot be read as the chart needs it. The message names the file.
    #[error(transparent)]
    Column(#[from] lazulite_dataset::Error),
    /// The values cannot be drawn, or there are none.
    #[error("{0}")]
    Data(String),
    /// The picture's size, a font or a hint is unusable.
    #[error("{0}")]
    Options(String),
}

/// Returns an error of the given variant, with a formatted message.
macro_rules! refuse {
    ($variant:ident, $($message:tt)+) => {
        return Err($crate::Error::$variant(format!($($message)+)))
    };
}
pub(crate) use refuse;
