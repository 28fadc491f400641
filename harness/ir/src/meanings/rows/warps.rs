//! Exchanges between the lanes of a warp.

use super::{Row, row};

pub const ROWS: &[Row] = &[
    row("activemask", "activemask.b32 $d;"),
    row("bar.warp.sync", "bar.warp.sync $0:members;"),
    row("elect.sync", "elect.sync $d[0]|$d[1], $0:members;"),
    row("shfl.(up|down|bfly|idx).[if]32", "shfl.<1>.b32 $d, $0, $1, $2;"),
    row("shfl.(up|down|bfly|idx).[if]32p", "shfl.<1>.b32 $d[0]|$d[1], $0, $1, $2;"),
    row("shfl.sync.(up|down|bfly|idx).[if]32", "shfl.sync.<1>.b32 $d, $1, $2, $3, $0:members;"),
    row("shfl.sync.(up|down|bfly|idx).[if]32p", "shfl.sync.<1>.b32 $d[0]|$d[1], $1, $2, $3, $0:members;"),
    row("vote.(?:(all|any|uni)|ballot)", "vote.<1><1:ballot.b32|.pred> $d, $0;"),
    row("vote.(?:(all|any|uni)|ballot).sync", "vote.sync.<1><1:ballot.b32|.pred> $d, $1, $0:members;"),
    row("match.any.sync.i(32|64)", "match.any.sync.b<1> $d, $1, $0:members;"),
    row("match.all.sync.i(32|64)p", "match.all.sync.b<1> $d[0]|$d[1], $1, $0:members;"),
    // Unlike the others, these take their membermask last.
    row("redux.sync.(add|min|max)", "redux.sync.<1>.s32 $d, $0, $1:members;"),
    row("redux.sync.u(min|max)", "redux.sync.<1>.u32 $d, $0, $1:members;"),
    row("redux.sync.(and|or|xor)", "redux.sync.<1>.b32 $d, $0, $1:members;"),
    row("redux.sync.f(min|max)(.abs)?(.NaN)?", "redux.sync.<1><2><3>.f32 $d, $0, $1:members;"),
];
