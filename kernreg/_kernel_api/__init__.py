"""`Kernel`, its algebra, and the routes by which one is evaluated."""
