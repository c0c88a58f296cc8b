"""An app's messages on their way to a template: adapting, fitting, and finding what is lost."""
