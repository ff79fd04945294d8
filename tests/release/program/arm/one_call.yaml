_target_: users_program.OneCallArm
name: one_call
call: plain
