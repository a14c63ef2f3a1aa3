"""The HTML report of a study, and the page that all of Villus's HTML files share."""
