//! How errors and notes name a read option: as a command-line flag, or as a key of a job.

use std::fmt::Display;

/// The interface through which the user sets [`crate::ReadOptions`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OptionSyntax {
    /// `--date-order dmy`
    #[default]
    Flags,
    /// `"data.dateOrder": "dmy"`
    JobKeys,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OptionName {
    Table,
    Columns,
    Text,
    Number,
    DateOrder,
    Decimal,
    Encoding,
    Delimiter,
    HeaderLine,
    DataLine,
    PadRows,
}

impl OptionSyntax {
    /// Formats `option` without a value: `--table` or `"data.table"`.
    pub(crate) fn format_name(self, option: OptionName) -> String {
        let (flag, key) = match option {
            OptionName::Table => ("table", "table"),
            OptionName::Columns => ("columns", "columns"),
            OptionName::Text => ("text", "text"),
            OptionName::Number => ("number", "number"),
            OptionName::DateOrder => ("date-order", "dateOrder"),
            OptionName::Decimal => ("decimal", "decimal"),
            OptionName::Encoding => ("encoding", "encoding"),
            OptionName::Delimiter => ("delimiter", "delimiter"),
            OptionName::HeaderLine => ("header-line", "headerLine"),
            OptionName::DataLine => ("data-line", "dataLine"),
            OptionName::PadRows => ("pad-rows", "padRows"),
        };
        match self {
            Self::Flags => format!("--{flag}"),
            Self::JobKeys => format!("\"data.{key}\""),
        }
    }

    /// Formats `option` with `value`, as the user would type it.
    pub(crate) fn format_setting(self, option: OptionName, value: impl Display) -> String {
        let name = self.format_name(option);
        let value = value.to_string();
        let json_string = serde_json::Value::from(value.as_str());
        let is_shell_word = !value.is_empty() && value.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        match (self, option) {
            (Self::Flags, OptionName::PadRows) => name,
            (Self::Flags, _) if is_shell_word => format!("{name} {value}"),
            (Self::Flags, _) => format!("{name} '{}'", value.escape_debug()),
            (Self::JobKeys, OptionName::Columns | OptionName::Text | OptionName::Number) => {
                format!("{name}: [{json_string}]")
            }
            (Self::JobKeys, OptionName::HeaderLine | OptionName::DataLine | OptionName::PadRows) => {
                format!("{name}: {value}")
            }
            (Self::JobKeys, _) => format!("{name}: {json_string}"),
        }
    }

    /// Formats an instruction to set `option`: `pass --decimal comma` or `set "data.decimal": "comma"`.
    pub(crate) fn format_remedy(self, option: OptionName, value: impl Display) -> String {
        let verb = match self {
            Self::Flags => "pass",
            Self::JobKeys => "set",
        };
        format!("{verb} {}", self.format_setting(option, value))
    }
}
