const uint TILE_SIZE = 10u;
