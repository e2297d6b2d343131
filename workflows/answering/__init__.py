"""From a query to moments. Every command, the page and training answer through `localizer`."""
