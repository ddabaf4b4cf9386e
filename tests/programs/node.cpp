// A ROS node whose timer calls back.
#include <ros/ros.h>

static void on_tick(const ros::TimerEvent &) {
    static int ticks;
    ROS_INFO("tick %d", ++ticks);
}

int main(int argc, char **argv) {
    ros::init(argc, argv, "ticker");
    ros::NodeHandle node;
    ros::Timer timer = node.createTimer(ros::Duration(0.1), on_tick);
    ros::spin();
}
