"""The application frame: page routing, the sidebar menu and authentication."""
