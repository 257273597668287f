namespace perftally {}
