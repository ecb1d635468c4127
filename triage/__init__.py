"""Issue-triage bot and regression database for Rockchip's RKNN toolkit."""
