impl crate::Campaign {
    pub fn sweep(&mut self, _: &crate::Lab, _: &crate::RunOptions, _: &[crate::UserFile]) -> anyhow::Result<()> {
        todo!()
    }
}
