"""People's labels: sheets to collect them, and checks and corrections of scores by them."""
