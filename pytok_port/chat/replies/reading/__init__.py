"""Reading a reply with a known syntax. Nothing here renders a template."""
