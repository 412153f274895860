"""`kiang garage`: the web app. Each page has a module here for its requests, and a script in `web/`."""
