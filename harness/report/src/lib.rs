pub fn write(_: &nvconform_campaign::results::Results, _: &[nvconform_campaign::results::Results], _: &std::path::Path) -> anyhow::Result<()> { todo!() }
