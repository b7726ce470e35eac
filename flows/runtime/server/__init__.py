"""The Prefect servers that the platform starts itself: that of `brp up`, and a flow's temporary one."""
